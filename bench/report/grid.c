#include "bench/report/grid.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "bench/memory.h"
#include "tensor.h"

enum { GAP = 2, NARROWEST = 8 };

static void append_cell(struct grid *grid, char *text)
{
    if (grid->count == grid->capacity) {
        grid->capacity = 2 * grid->capacity + 64;
        grid->cells = reallocate(grid->cells, grid->capacity, sizeof text);
    }
    grid->cells[grid->count++] = text;
}

void grid_cell(struct grid *grid, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_cell(grid, text_vformat(format, args));
    va_end(args);
}

void grid_spanning_cell(struct grid *grid, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_cell(grid, text_vformat(format, args));
    va_end(args);
    append_cell(grid, nullptr);
}

void grid_heading(struct grid *grid, const char *texts)
{
    for (size_t length;; texts += length + 1) {
        length = strcspn(texts, "|");
        grid_cell(grid, "%.*s", (int)length, texts);
        if (!texts[length])
            return;
    }
}

void grid_figure(struct grid *grid, double value, int decimals, const char *unit)
{
    append_cell(grid,
                isfinite(value) ? text_format("%.*f%s", decimals, value, unit) : allocate(1, 1));
}

void grid_amount(struct grid *grid, double value)
{
    grid_figure(grid, value, value >= 1000 ? 0 : value >= 100 ? 1 : value >= 1 ? 2 : 3, "");
}

void grid_blank_row(struct grid *grid)
{
    for (const char *column = grid->columns; *column; column++)
        append_cell(grid, allocate(1, 1));
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int count_characters(const char *text, size_t length)
{
    int width = 0;
    while (length--)
        width += starts_character(text[length]);
    return width;
}

static const char *skip_characters(const char *text, int count)
{
    while (*text && (!starts_character(*text) || count-- > 0))
        text++;
    return text;
}

void print_plain(FILE *file, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fputc((unsigned char)text[i] < ' ' || text[i] == 0x7f ? '?' : text[i], file);
}

/* Names tend to differ at their ends, so the cut is nearer the start. */
char *elide_text(const char *text, int width)
{
    int excess = count_characters(text, strlen(text)) - width;
    if (excess <= 0)
        return text_format("%s", text);
    const char *cut = skip_characters(text, width / 4);
    return text_format("%.*s…%s", (int)(cut - text), text, skip_characters(cut, excess + 1));
}

static bool is_spanning(const struct grid *grid, size_t index)
{
    return index + 1 < grid->count && !grid->cells[index + 1];
}

static int get_cell_width(const struct grid *grid, size_t index)
{
    return count_characters(grid->cells[index], strlen(grid->cells[index]));
}

static int get_page_width(FILE *file)
{
    struct winsize size = {};
    ioctl(fileno(file), TIOCGWINSZ, &size); /* leaves `size` zeroed unless `file` is a terminal */
    return MAX((int)size.ws_col, PAGE_WIDTH);
}

static void find_widths(const struct grid *grid, size_t columns, int page_width, int *widths)
{
    for (size_t i = columns; i < grid->count; i++)
        if (grid->cells[i] && !is_spanning(grid, i))
            widths[i % columns] = MAX(widths[i % columns], get_cell_width(grid, i));
    for (size_t i = columns; i < grid->count; i++)
        if (!grid->cells[i])
            widths[i % columns] = MAX(widths[i % columns],
                                      get_cell_width(grid, i - 1) - widths[i % columns - 1] - GAP);
    int total = -GAP;
    for (size_t i = 0; i < columns; i++) {
        if (widths[i])
            widths[i] = MAX(widths[i], get_cell_width(grid, i));
        total += widths[i] ? widths[i] + GAP : 0;
    }
    for (; total > page_width; total--) {
        int *widest = nullptr;
        for (size_t i = 0; i < columns; i++)
            if (grid->columns[i] == 't' && widths[i] > (widest ? *widest : NARROWEST))
                widest = &widths[i];
        if (!widest)
            return;
        --*widest;
    }
}

void grid_print(struct grid *grid, FILE *file)
{
    size_t columns = strlen(grid->columns);
    int widths[GRID_MAX_COLUMNS] = {}, pending_spaces = 0;
    find_widths(grid, columns, get_page_width(file), widths);
    for (size_t i = 0; i < grid->count; i++) {
        size_t column = i % columns;
        char *text = grid->cells[i];
        if (text && widths[column]) {
            int width = widths[column] + (is_spanning(grid, i) ? GAP + widths[column + 1] : 0);
            int spare = width - get_cell_width(grid, i);
            int before = grid->columns[column] == 'r' ? spare : 0;
            if (*text) {
                fprintf(file, "%*s", pending_spaces + before, "");
                char *shown = elide_text(text, width);
                print_plain(file, shown, strlen(shown));
                free(shown);
                pending_spaces = -before;
            }
            pending_spaces += MAX(spare, 0) + GAP;
        }
        if (column + 1 == columns) {
            fputc('\n', file);
            pending_spaces = 0;
        }
    }
    grid_free(grid);
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++)
        free(grid->cells[i]);
    free(grid->cells);
    *grid = (struct grid){grid->columns};
}

void print_wrapped(FILE *file, int column, int indent, const char *text)
{
    for (bool first = true; *text; first = false) {
        size_t length = strcspn(text, " ");
        int width = count_characters(text, length);
        if (!first && column + 1 + width > PAGE_WIDTH)
            column = fprintf(file, "\n%*s", indent, "") - 1;
        else if (!first)
            column += fprintf(file, " ");
        print_plain(file, text, length);
        column += width;
        text += length + strspn(text + length, " ");
    }
    fputc('\n', file);
}
