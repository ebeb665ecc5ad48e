/* Returns the class of a text of `length` bytes, as an index into ${prefix}_labels.
 *
 * The text is UTF-8 with its accents composed (NFC). Its case and spacing do not matter.
 * Calls must not overlap, because they share static memory.
 */
int ${prefix}_predict_text(const char *text, size_t length);
