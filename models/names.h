/* The names that users type and read, and their use in error messages. */
#ifndef MODELS_NAMES_H
#define MODELS_NAMES_H

#include "convbench.h"

/* Indexed by their enums and terminated by nullptr. */
extern const char *const dtype_names[];       /* f16 f32 u8 s8 u8-per-channel s8-per-channel */
extern const char *const layout_names[];      /* nhwc nchw */
extern const char *const accumulator_names[]; /* f32 f16 i32 */

/* The index of `word` in `names`, ignoring letter case and accepting aliases of the element types
 * ("FP16", "float32", "int8"); names[index] is the canonical spelling. Otherwise -1, and "unknown
 * WHAT 'word'; choose from a, b". */
int name_find(const char *const *names, const char *word, const char *what, struct cb_error *error);
/* The same for the exact spelling only, as the keys of a JSON object need. */
int name_find_exact(const char *const *names, const char *word, const char *what,
                    struct cb_error *error);

/* Checks the name of a network or a layer: not empty, not too long, no control characters. */
bool name_check(const char *name, struct cb_error *error);

/* Prefixes `error` with "WHAT 'name': ", eliding the middle of a long name. Returns false. */
bool error_add_context(struct cb_error *error, const char *what, const char *name);

/* The precision for "%.*s" that quotes the user's `text`. Never splits a UTF-8 character. */
int quoted_length(const char *text);

/* Appends to the string in a buffer of `size` bytes, truncating if it is full. */
[[gnu::format(printf, 3, 4)]] void buffer_append(char *text, size_t size, const char *format, ...);

#endif
