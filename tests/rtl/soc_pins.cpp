// Drives the pins of rvhd_soc as a serial adapter would, and prints the bytes that it sends.
//
// The argument is the cycles in one of the adapter's bits, with their fraction. Commands on stdin:
//   send HEX     those bytes, with no pause between them
//   garble       a frame whose stop bit is low
//   lines N      wait until so many more lines have come
//   quiet N      wait until nothing has come for so many cycles
//   reset        pulse rst
//   status       print the pins `stopped` and `trapped`
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>

#include "Vrvhd_soc.h"

static const long PATIENCE = 30000000;
static Vrvhd_soc* chip;
static double bit_cycles;
static long cycle, frame_start = -1, last_heard, lines_heard;

static void listen() {
    static int bit, frame;
    if (frame_start < 0 && !chip->uart_tx) frame_start = cycle, bit = frame = 0;
    if (frame_start < 0 || cycle - frame_start < (bit + 0.5) * bit_cycles) return;
    frame |= chip->uart_tx << bit++;
    if (bit < 10) return;
    const int byte = frame >> 1 & 0xFF;
    if ((frame & 0x201) == 0x200) putchar(byte); else printf("[bad frame]");
    lines_heard += byte == '\n';
    frame_start = -1, last_heard = cycle;
}

static void tick() {
    chip->clk = 0, chip->eval();
    chip->clk = 1, chip->eval();
    listen();
    if (++cycle > PATIENCE) printf("[gave up]"), exit(1);
}

static void send_frame(int frame) {
    static double bit_end;
    if (bit_end < cycle - 1) bit_end = cycle;
    for (int bit = 0; bit < 10; bit++) {
        chip->uart_rx = frame >> bit & 1;
        for (bit_end += bit_cycles; cycle < bit_end;) tick();
    }
    chip->uart_rx = 1;
}

int main(int, char** arguments) {
    chip = new Vrvhd_soc;
    bit_cycles = atof(arguments[1]);
    chip->uart_rx = 1, chip->rst = 0;
    for (int idle = 0; idle < 10; idle++) tick();
    long lines_wanted = 0, count;
    for (std::string command, hex; std::cin >> command;) {
        if (command == "send" && std::cin >> hex) {
            for (size_t at = 0; at < hex.size(); at += 2)
                send_frame(0x200 | std::stoi(hex.substr(at, 2), nullptr, 16) << 1);
        } else if (command == "garble") {
            send_frame('7' << 1), send_frame(0x3FF);
        } else if (command == "lines" && std::cin >> count) {
            for (lines_wanted += count; lines_heard < lines_wanted;) tick();
        } else if (command == "quiet" && std::cin >> count) {
            for (last_heard = cycle; cycle < last_heard + count;) tick();
            lines_wanted = lines_heard;
        } else if (command == "reset") {
            chip->rst = 1, tick();
            chip->rst = 0;
            for (int idle = 0; idle < 10; idle++) tick();
        } else if (command == "status") {
            printf("[stopped %d, trapped %d]\n", chip->stopped, chip->trapped);
        }
    }
}
