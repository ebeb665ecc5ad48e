// Memory, a host and a retirement port around another maker's core. The core's own file, which
// follows this one, connects it and says where its state is. Nothing here knows its timing.
//
// These cores have no port for a host, so the bench acts as a debugger would. It boots the core
// from a stub that loads the registers. At a host call it swaps the instruction for a fence, stops
// the clock, and lets the host read and write the register file.

localparam ECALL = 32'h00000073, EBREAK = 32'h00100073;
localparam SEMIHOSTING_ENTRY = 32'h01f01013, SEMIHOSTING_EXIT = 32'h40705013;

// What the core's file drives
wire fetch_request, data_request, data_writes;
wire [31:0] fetch_address, data_address, data_out;
wire [3:0] data_mask;
wire starts;  // an instruction starts to execute at this clock edge
wire [31:0] pc, word;
wire decodes;  // an instruction can still be swapped
wire [31:0] decoded_pc, decoded_word;
wire writes, loads;  // the running instruction writes a register; a load writes one, a cycle late
wire [4:0] written_register, loaded_register;
wire [31:0] written_value, loaded_value;
wire traps, has_stopped, has_handler;
wire [3:0] trap_cause;
wire [31:0] trap_value, host_read_data;

// The host
reg rst = 0, host_resume = 0, host_write = 0;
reg [12:0] host_address;
reg [31:0] host_write_data;
reg halted = 1, reset_n = 1, is_ticking = 0, is_booting = 0, has_arrived = 0;
reg [31:0] stub[256];
reg [31:0] entry, era = 0;
reg [63:0] first_cycle, first_instret;
reg starts_in_user_mode;
wire core_clk = clk & is_ticking;
wire arrives = is_booting && starts && pc == entry;
wire running = !halted && (!is_booting || arrives);
wire issue = running && starts;
wire pokes = host_write && host_address[12:5] == HOST_REGISTERS[12:5] && !clk;

always @(negedge clk) is_ticking <= !halted || !reset_n;

// Memory grants a request once it has waited, and answers in the next cycle.
reg [31:0] fetch_waited = 0, data_waited = 0;
wire fetch_granted = fetch_request && fetch_waited >= waits_at(0, fetch_address);
wire data_granted = data_request && data_waited >= waits_at(1, data_address);
reg fetch_valid = 0, fetch_absent, data_valid = 0, data_absent;
reg [31:0] fetch_data, data_in;

function is_in_stub(input [31:0] address);
  is_in_stub = is_booting && !arrives && address - entry + 4 >= 64;
endfunction
function [7:0] waits_at(input is_data, input [31:0] address);
  if (is_in_stub(address) || address - SCRATCH_0 < SCRATCH_SIZE
      || address - SCRATCH_1 < SCRATCH_SIZE) waits_at = 0;
  else waits_at = wait_states(is_data, address, era);
endfunction
function [31:0] code_at(input [31:0] address);
  code_at = is_in_stub(address) ? stub[address[9:2]] : read_word(address, era);
endfunction
function [31:0] bytes_at(input [31:0] address);
  bytes_at = {read_word(address + 4, era), read_word(address, era)} >> 8 * address[1:0];
endfunction
function has_no_memory(input [31:0] address);
  has_no_memory = !is_in_stub(address) && is_absent(address[31:12], address[31:12], era);
endfunction

// Host calls
reg [31:0] call_pc = 1;
wire may_call = decodes && (decoded_word == ECALL || decoded_word == EBREAK);

always @(posedge may_call)
  if (decoded_word == ECALL ? !has_handler : bytes_at(decoded_pc - 4) == SEMIHOSTING_ENTRY
      && bytes_at(decoded_pc + 4) == SEMIHOSTING_EXIT) begin
    call_pc <= decoded_pc;
    swap_for_fence();
  end

// An instruction is retired a cycle after the next one has started, when its load is in.
typedef struct packed {
  logic is_valid, traps, halts;
  logic [31:0] pc, next_pc, word, value, address, trap_value;
  logic [4:0] register;
  logic [3:0] cause;
  logic [2:0] bytes_read;
} record_t;
record_t current = 0, finished = 0;

task retire(input record_t record);
  {rvfi_pc_rdata, rvfi_pc_wdata, rvfi_insn} = {record.pc, record.next_pc, record.word};
  {rvfi_trap, rvfi_halt} = {record.traps, record.halts};
  {rvfi_cause, rvfi_tval} = {record.cause, record.trap_value};
  {rvfi_rd_addr, rvfi_rd_wdata} = record.register ? {record.register, record.value} : 0;
  rvfi_mem_addr = record.address;
  rvfi_mem_rmask = record.traps ? 0 : (1 << record.bytes_read) - 1;
  note_retirement();
endtask

task serve_data;
  data_absent <= has_no_memory(data_address);
  data_in <= read_word(data_address, era);
  if (has_no_memory(data_address)) begin
    if (!HAS_BUS_ERRORS) current.traps = 1;
  end else if (data_writes) begin
    write_word(data_address & ~3, data_mask, data_out, 0);
  end else begin
    if (!current.bytes_read)
      current.address = {data_address[31:2], 2'($countones(4'(~data_mask & data_mask - 1)))};
    current.bytes_read += $countones(data_mask);
  end
endtask

always @(posedge clk) begin
  era <= era + 1;
  has_arrived <= arrives;
  if (!halted) begin
    fetch_valid <= fetch_granted;
    fetch_waited <= fetch_request && !fetch_granted ? fetch_waited + 1 : 0;
    data_valid <= data_granted;
    data_waited <= data_request && !data_granted ? data_waited + 1 : 0;
    if (fetch_granted) begin
      fetch_data <= code_at(fetch_address);
      fetch_absent <= has_no_memory(fetch_address);
    end
    if (data_granted) serve_data();

    if (loads && finished.is_valid)
      {finished.register, finished.value} = {loaded_register, loaded_value};
    else if (loads) {current.register, current.value} = {loaded_register, loaded_value};
    if (finished.is_valid) retire(finished);
    finished = 0;
    if (writes) {current.register, current.value} = {written_register, written_value};
    if (traps) {current.traps, current.cause, current.trap_value} = {1'b1, trap_cause, trap_value};
    current.halts = current.pc == call_pc && !(current.word == ECALL && has_handler);
    if (current.is_valid && (current.halts || has_stopped)) begin
      current.next_pc = current.pc + 4;
      retire(current);
      current = 0;
      halted <= 1;
    end
    if (issue) begin
      finished = current;
      finished.next_pc = pc;
      current = 0;
      {current.is_valid, current.pc} = {1'b1, pc};
      current.word = &word[1:0] ? word : word[15:0];
      is_booting <= 0;
    end
  end

  begin_cycle();
  if (host_write && host_address[12:8] == HOST_STUB[12:8])
    stub[host_address[7:0]] <= host_write_data;
  if (host_write)
    case (host_address)
      HOST_PC: entry <= host_write_data;
      HOST_COUNTERS: first_cycle[31:0] <= host_write_data;
      HOST_COUNTERS + 1: first_cycle[63:32] <= host_write_data;
      HOST_COUNTERS + 2: first_instret[31:0] <= host_write_data;
      HOST_COUNTERS + 3: first_instret[63:32] <= host_write_data;
      HOST_USER_MODE: starts_in_user_mode <= host_write_data[0];
    endcase
  if (host_resume) {halted, reset_n} <= 2'b01;
  if (rst) begin
    {halted, reset_n, is_booting, fetch_valid, data_valid} <= 5'b10100;
    {fetch_waited, data_waited} <= 0;
    current = 0;
    finished = 0;
  end
end
