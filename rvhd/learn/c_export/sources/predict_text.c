/* Each byte of the text is a step. The text is first put in lower case, with one space before it,
 * after it and between its words. None of that needs a copy of it.
 */
#define DOTTED_CAPITAL_I 0x130 /* the one letter whose lower case is two characters */
#define COMBINING_DOT 0x307

/* The generator's state before it drew each byte's vector. */
static const FLASH uint32_t item_seeds[256] = $item_seeds;

/* In order. From `first` to `last`, every `stride`th character has `change` added to it. Every
 * kind of white space becomes a space, which is marked by a stride of zero.
 */
static const FLASH struct folding {
    uint32_t first;
    int32_t change;
    uint8_t extent; /* last - first */
    uint8_t stride;
} foldings[] = $foldings;

static void add_byte(uint32_t byte)
{
    uint32_t state = item_seeds[byte];
    size_t word;

    for (word = 0; word < WORDS; word++) {
        state = next_random(state);
        step[word] = state;
    }
    add_step();
}

static void add_character(uint32_t character)
{
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    if (character < 0x80) {
        add_byte(character);
        return;
    }
    add_byte((0xf80u >> more & 0xff) | character >> 6 * more);
    while (more--)
        add_byte(0x80 | (character >> 6 * more & 0x3f));
}

/* Decodes one character, and returns its number of bytes, or zero if they are not UTF-8. */
static size_t read_character(const unsigned char *bytes, size_t left, uint32_t *character)
{
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    size_t i;

    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || size > left)
        return 0;
    *character &= 0x7fu >> size;
    for (i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fu);
    }
    return size;
}

static uint32_t folded(uint32_t character)
{
    size_t i;

    for (i = 0; i < sizeof foldings / sizeof *foldings && foldings[i].first <= character; i++) {
        uint32_t distance = character - foldings[i].first;

        if (distance > foldings[i].extent)
            continue;
        if (foldings[i].stride == 0)
            return ' ';
        if (foldings[i].stride == 1 || distance % 2 == 0)
            return character + (uint32_t)foldings[i].change;
    }
    return character;
}

int ${prefix}_predict_text(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    int has_words = 0;
    int is_in_word = 0;
    size_t at = 0;

    begin_sequence();
    while (at < length) {
        uint32_t character;
        size_t size = read_character(bytes + at, length - at, &character);
        uint32_t lower = folded(character);

        if (size && lower == ' ') {
            is_in_word = 0;
            at += size;
            continue;
        }
        if (!is_in_word)
            add_byte(' ');
        has_words = is_in_word = 1;
        if (size == 0) {
            add_byte(bytes[at++]);
            continue;
        }
        add_character(lower);
        if (character == DOTTED_CAPITAL_I)
            add_character(COMBINING_DOT);
        at += size;
    }
    if (!has_words)
        add_byte(' ');
    do
        add_byte(' ');
    while (steps < N);
    return classify();
}
