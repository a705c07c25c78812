#include <stdlib.h>

#include "bench/build.h"
#include "bench/cli/manual.h"
#include "bench/report/grid.h"

enum { HELP_COLUMN = 26 };

void print_overview(FILE *file)
{
    fputs("convbench: " MANUAL_SUMMARY "\n\nusage: convbench COMMAND [OPTIONS]\n\n", file);
    struct manual_page page;
    for (size_t i = 0; manual_get_page(i, &page); i++)
        fprintf(file, "  %-10s%s\n", page.name, page.summary);
    fputs("\n`convbench COMMAND --help` shows its options and an example, and `--version` the "
          "version.\n",
          file);
    print_wrapped(file, 0, 0, "Exit status: " MANUAL_STATUS);
}

bool print_command_help(const char *name, struct cb_error *error)
{
    int index = manual_find(name, error);
    struct manual_page page;
    if (index < 0 || !manual_get_page((size_t)index, &page))
        return false;
    printf("usage: convbench %s [OPTIONS]%s%s\n\n%s.\n\n", page.name, *page.operands ? " " : "",
           page.operands, page.summary);
    for (size_t i = 0; i < page.item_count; i++) {
        char *label = format_item_label(&page.items[i]), *help = format_item_help(&page.items[i]);
        print_wrapped(stdout, printf("  %-*s  ", HELP_COLUMN - 4, label), HELP_COLUMN, help);
        free(help);
        free(label);
    }
    printf("\nexample: convbench %s %s\n", page.name, page.example);
    return true;
}

static void print_roff_line(const char *request, const char *text)
{
    printf("%s\\&", request);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_man_page(void)
{
    puts(".\\\" -*- coding: UTF-8 -*-\n.TH CONVBENCH 1 \"\" \"convbench " BUILD_VERSION "\"\n"
         ".SH NAME\nconvbench \\- " MANUAL_SUMMARY "\n"
         ".SH SYNOPSIS\n.B convbench\n.I COMMAND\n[\\fIOPTIONS\\fR]\n.SH COMMANDS");
    struct manual_page page;
    for (size_t i = 0; manual_get_page(i, &page); i++) {
        printf(".SS \"convbench %s [OPTIONS] %s\"\n", page.name, page.operands);
        print_roff_line("", page.summary);
        printf(".PP\nExample: convbench %s\n", page.name);
        print_roff_line("", page.example);
        for (size_t item = 0; item < page.item_count; item++) {
            char *label = format_item_label(&page.items[item]),
                 *help = format_item_help(&page.items[item]);
            print_roff_line(".TP\n.B ", label);
            print_roff_line("", help);
            free(help);
            free(label);
        }
    }
    puts(
        ".SH ENVIRONMENT\n.TP\n.B CONVBENCH_RESULTS\nThe directory for a report that has no \\-o.\n"
        ".SH EXIT STATUS\n" MANUAL_STATUS);
}

enum status cmd_help(const struct arguments *arguments, struct cb_error *error)
{
    const char *name = get_operand(arguments, 0);
    if (arguments->values[OPTION_MAN])
        print_man_page();
    else if (arguments->values[OPTION_BASH])
        print_bash_completions();
    else if (arguments->values[OPTION_ZSH])
        print_zsh_completions();
    else if (arguments->values[OPTION_FISH])
        print_fish_completions();
    else if (!name)
        print_overview(stdout);
    else if (!print_command_help(name, error))
        return STATUS_USAGE;
    return STATUS_OK;
}
