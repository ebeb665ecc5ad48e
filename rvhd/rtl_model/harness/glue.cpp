// Glue between the Verilated system and Python: memory, a queue of host commands, and the logs.
// base.py gives the formats, and python.py does the same job for Amaranth's simulator.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#include "Vsystem.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

enum { ISSUES, RETIREMENTS, STREAMED, PORTS, READS };
constexpr uint64_t RESET = 1ull << 47, RECORD_PORTS = 1ull << 48, READ = 1ull << 49;
constexpr uint32_t LONGEST_VECTOR = 1 << 26;

struct Issue {
    uint64_t cycle;
    uint32_t address, size, writes, head;
};

struct System {
    VerilatedContext context;
    Vsystem* top;
#if VM_TRACE
    VerilatedVcdC waves;
#endif
    uint8_t* memory;
    std::vector<uint32_t> pages, off_chip;  // the start and stop of each range
    std::vector<uint32_t> waits[2];  // of fetches and data: each span's last address and wait states
    int64_t latency = 0, bandwidth = 1;
    std::deque<uint64_t> commands;
    std::vector<uint8_t> logs[5];
    uint64_t cycle = 0, recording = 0, command = 0;
    size_t retired_size = 1;
    bool idle = false;
};

System* current;  // Python holds its interpreter lock throughout each call

void append(int log, const void* data, size_t size) {
    auto bytes = static_cast<const uint8_t*>(data);
    current->logs[log].insert(current->logs[log].end(), bytes, bytes + size);
}

void set_clock(System* system, int level) {
    system->top->clk = level;
    system->top->eval();
#if VM_TRACE
    system->waves.dump(system->context.time());
    system->context.timeInc(5);
#endif
}

}  // namespace

uint32_t read_word(uint32_t address, uint32_t) {
    uint32_t word;
    std::memcpy(&word, current->memory + (address & ~3u), 4);
    return word;
}

bool is_absent(uint32_t first, uint32_t last, uint32_t) {
    const auto& pages = current->pages;
    for (size_t i = 0; i < pages.size(); i += 2)
        if (pages[i] <= first && last < pages[i + 1]) return false;
    return true;
}

bool is_off_chip(uint32_t first, uint32_t last, uint32_t) {
    const auto& pages = current->off_chip;
    for (size_t i = 0; i < pages.size(); i += 2)
        if (pages[i] <= last && first < pages[i + 1]) return true;
    return false;
}

uint32_t wait_states(bool is_data, uint32_t address, uint32_t) {
    const auto& spans = current->waits[is_data];
    for (size_t i = 0; i < spans.size(); i += 2)
        if (address <= spans[i]) return spans[i + 1];
    return 0;
}

bool has_moved(uint32_t bytes, uint32_t cycles, bool continues) {
    return (cycles - (continues ? 0 : current->latency)) * current->bandwidth >= bytes;
}

void write_word(uint32_t word_address, uint32_t mask, uint32_t data, bool is_vector) {
    auto& issues = current->logs[ISSUES];
    if (issues.empty()) return;  // nothing is executing; the comparison will miss these bytes
    auto issue = reinterpret_cast<Issue*>(issues.data() + issues.size()) - 1;
    for (int byte = 0; byte < 4; byte++) {
        if (!(mask >> byte & 1)) continue;
        uint32_t address = word_address + byte;
        uint8_t value = current->memory[address] = data >> 8 * byte;
        if (!issue->size) issue->address = address;
        issue->writes++;
        uint32_t offset = address - issue->address, size = std::max(issue->size, offset + 1);
        if (offset >= LONGEST_VECTOR) continue;
        if (is_vector) {
            auto& streamed = current->logs[STREAMED];
            streamed.resize(streamed.size() - issue->size + size);
            streamed[streamed.size() - size + offset] = value;
        } else if (offset < 4) {
            issue->head |= uint32_t(value) << 8 * offset;
        }
        issue->size = size;
    }
}

uint64_t begin_cycle(bool running, bool halted, bool issue, uint32_t host_read_data) {
    System& system = *current;
    if (system.command & READ) append(READS, &host_read_data, sizeof host_read_data);
    if (issue) {
        Issue entry{system.cycle, 0, 0, 0, 0};
        append(ISSUES, &entry, sizeof entry);
    }
    system.cycle = system.command & RESET ? 0 : system.cycle + running;
    system.idle = halted && !system.command && system.commands.empty();
    system.command = 0;
    if (!system.commands.empty() && (halted || system.commands.front() & RESET)) {
        system.command = system.commands.front();
        system.commands.pop_front();
    }
    return system.command | system.recording;
}

void note_retirement(const void* words, size_t size) {
    append(RETIREMENTS, words, current->retired_size = size);
}

void note_ports(const void* words, size_t size) { append(PORTS, words, size); }

EXPORT System* rvhd_open(uint8_t* memory, const char* vcd) {
    System* system = current = new System;
    system->memory = memory;
    system->context.traceEverOn(VM_TRACE);
#if VERILATOR_VERSION_INTEGER >= 5000000
    system->context.threads(1);
#endif
    system->top = new Vsystem(&system->context);
#if VM_TRACE
    system->top->trace(&system->waves, 99);
    system->waves.open(vcd);
#endif
    set_clock(system, 0);
    return system;
}

EXPORT void rvhd_close(System* system) {
    Verilated::threadContextp(&system->context);
#if VM_TRACE
    system->waves.close();
#endif
    delete system->top;
    delete system;
}

EXPORT int rvhd_clock(System* system, uint64_t count, uint64_t cycles) {
    current = system;
    Verilated::threadContextp(&system->context);
    const auto* logs = system->logs;
    system->idle = false;
    for (; cycles; cycles--) {
        bool followed = logs[ISSUES].size() / sizeof(Issue) > count;
        if (system->idle || (followed && logs[RETIREMENTS].size() / system->retired_size >= count))
            return 1;
        set_clock(system, 1);
        set_clock(system, 0);
    }
    return 0;
}

EXPORT void rvhd_command(System* system, uint64_t command) { system->commands.push_back(command); }

EXPORT void rvhd_record_ports(System* system, uint64_t on) {
    system->recording = on ? RECORD_PORTS : 0;
}

EXPORT void rvhd_set_pages(System* system, const uint32_t* pages, uint64_t count) {
    system->pages.assign(pages, pages + count);
}

EXPORT void rvhd_set_off_chip(System* system, const uint32_t* pages, uint64_t count,
                              uint64_t latency, uint64_t bandwidth) {
    system->off_chip.assign(pages, pages + count);
    system->latency = latency;
    system->bandwidth = bandwidth;
}

EXPORT void rvhd_set_wait_states(System* system, const uint32_t* spans, uint64_t count,
                                 uint64_t is_data) {
    system->waits[is_data].assign(spans, spans + count);
}

EXPORT uint64_t rvhd_log_size(System* system, uint64_t log) { return system->logs[log].size(); }

EXPORT const uint8_t* rvhd_log(System* system, uint64_t log) { return system->logs[log].data(); }

EXPORT void rvhd_drop_log(System* system, uint64_t log, uint64_t size) {
    system->logs[log].erase(system->logs[log].begin(), system->logs[log].begin() + size);
}
