#include "bench/cli/manual.h"

#include <string.h>

#include "bench/memory.h"
#include "models/names.h"
#include "scripts/command_table.h"
#include "tensor.h"

static void add_word(char *text, size_t size, const char *word)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", used ? " " : "", word);
}

static void add_item(struct manual_page *page, struct manual_item item, const char *const *choices)
{
    for (; choices && *choices; choices++)
        add_word(item.choices, sizeof item.choices, *choices);
    if (page->item_count < COUNT_OF(page->items))
        page->items[page->item_count++] = item;
}

static void fill_command_page(const struct command_info *command, struct manual_page *page)
{
    *page = (struct manual_page){command->name, command->summary, command->example};
    add_word(page->operands, sizeof page->operands, command->operands);
    if (command->choices)
        add_item(page, (struct manual_item){.value = command->operands, .help = "What to show"},
                 command->choices);
    for (const struct option_info *option = option_table; option < option_table + OPTION_COUNT;
         option++)
        if (option->group & command->groups)
            add_item(
                page,
                (struct manual_item){option->name, option->letter, option->value, option->help},
                option->choices);
}

static void fill_script_page(const struct script_info *script, struct manual_page *page)
{
    *page = (struct manual_page){script->name, script->summary, script->example};
    for (const struct script_option *option = script->options; option->help; option++) {
        struct manual_item item = {option->name, option->letter, option->value, option->help};
        add_item(page, item, (const char *[]){option->choices, nullptr});
        if (!item_is_option(&item))
            add_word(page->operands, sizeof page->operands, option->value);
    }
}

bool manual_get_page(size_t index, struct manual_page *page)
{
    for (const struct command_info *command = command_table; command->name; command++) {
        if (command->summary && index-- == 0) {
            fill_command_page(command, page);
            return true;
        }
    }
    if (index < COUNT_OF(script_table))
        fill_script_page(&script_table[index], page);
    return index < COUNT_OF(script_table);
}

int manual_find(const char *name, struct cb_error *error)
{
    const char *names[32] = {};
    struct manual_page page;
    for (size_t i = 0; i + 1 < COUNT_OF(names) && manual_get_page(i, &page); i++)
        names[i] = page.name;
    return name_find(names, name, "command", error);
}

char *format_item_label(const struct manual_item *item)
{
    char *label = nullptr;
    if (item->letter)
        text_append(&label, "", "-%c", item->letter);
    if (item->name)
        text_append(&label, ", ", "--%s", item->name);
    if (item->value)
        text_append(&label, " ", "%s", item->value);
    return label;
}

char *format_item_help(const struct manual_item *item)
{
    return text_format("%s%s%s", item->help, *item->choices ? ". Choices: " : "", item->choices);
}
