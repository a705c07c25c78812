/* Shell completions. A value without choices completes to a file's name. */
#include <stdlib.h>
#include <string.h>

#include "bench/cli/manual.h"
#include "bench/memory.h"

/* Leaves out what would end a quoted word or a description, in any of the shells. */
static void print_safely(const char *text)
{
    for (; *text; text++)
        if (!strchr("'\\[]:`", *text))
            putchar(*text);
}

static void print_bash_command(const struct manual_page *page)
{
    char *words = nullptr;
    const char *operands = "";
    printf("    %s)\n        case $previous in\n", page->name);
    for (const struct manual_item *item = page->items; item < page->items + page->item_count;
         item++) {
        if (!item_is_option(item) && *item->choices)
            operands = item->choices;
        if (item->name)
            text_append(&words, " ", "--%s", item->name);
        if (item->name && item->value)
            printf("        --%s) words='%s' ;;\n", item->name, item->choices);
    }
    printf(
        "        *) [[ $current == -* ]] && words='%s --help' || words='%s' ;;\n        esac ;;\n",
        words ? words : "", operands);
    free(words);
}

void print_bash_completions(void)
{
    puts("_convbench() {\n    local current=${COMP_WORDS[COMP_CWORD]} "
         "previous=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
         "    case ${COMP_WORDS[1]} in");
    char *names = nullptr;
    struct manual_page page;
    for (size_t i = 0; manual_get_page(i, &page); i++) {
        print_bash_command(&page);
        text_append(&names, " ", "%s", page.name);
    }
    printf("    esac\n    ((COMP_CWORD > 1)) || words='%s --help --version'\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
           "complete -o default -F _convbench convbench\n",
           names);
    free(names);
}

static void print_zsh_item(const struct manual_item *item)
{
    if (item->name) {
        printf(" \\\n    '*--%s[", item->name);
        print_safely(item->help);
        if (item->value && *item->choices)
            printf("]:value:(%s)'", item->choices);
        else
            printf("]%s'", item->value ? ":value:_files" : "");
    } else if (!item_is_option(item) && *item->choices) {
        printf(" \\\n    '1:value:(%s)'", item->choices);
    }
}

void print_zsh_completions(void)
{
    struct manual_page page;
    fputs("#compdef convbench\nif ((CURRENT == 2)); then\n  _values command", stdout);
    for (size_t i = 0; manual_get_page(i, &page); i++) {
        printf(" \\\n    '%s[", page.name);
        print_safely(page.summary);
        fputs("]'", stdout);
    }
    puts("\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (size_t i = 0; manual_get_page(i, &page); i++) {
        printf("%s) _arguments", page.name);
        for (size_t item = 0; item < page.item_count; item++)
            print_zsh_item(&page.items[item]);
        puts(" '*:file:_files' ;;");
    }
    puts("esac");
}

static void print_fish_item(const char *command, const struct manual_item *item)
{
    printf("complete -c convbench -n '__fish_seen_subcommand_from %s'", command);
    if (item->letter)
        printf(" -s %c", item->letter);
    if (item->name)
        printf(" -l %s", item->name);
    if (item_is_option(item) && item->value)
        fputs(" -r", stdout);
    if (*item->choices)
        printf(" -f -a '%s'", item->choices);
    fputs(" -d '", stdout);
    print_safely(item->help);
    puts("'");
}

void print_fish_completions(void)
{
    struct manual_page page;
    for (size_t i = 0; manual_get_page(i, &page); i++) {
        printf("complete -c convbench -n __fish_use_subcommand -f -a %s -d '", page.name);
        print_safely(page.summary);
        puts("'");
        for (size_t item = 0; item < page.item_count; item++)
            print_fish_item(page.name, &page.items[item]);
    }
}
