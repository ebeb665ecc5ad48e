// PicoRV32 in bench.sv. An instruction starts when it is launched.

localparam HAS_BUS_ERRORS = 0;
wire is_valid, is_fetch;
wire [31:0] address;
wire [3:0] written_bytes;
// It wants its data with the grant, which a memory on its look-ahead port gives it.
wire [31:0] read_data = is_in_stub(address) ? stub[address[9:2]] : read_word(address, era);

`INSTANCE
  .mem_valid(is_valid), .mem_instr(is_fetch), .mem_addr(address), .mem_wstrb(written_bytes),
  .mem_wdata(data_out), .mem_la_wstrb(data_mask), .mem_rdata(read_data),
  .mem_ready(fetch_granted || data_granted), .trap(has_stopped)
);

assign {fetch_request, data_request} = {is_valid && is_fetch, is_valid && !is_fetch};
assign {fetch_address, data_address} = {address, address};
assign data_writes = |written_bytes;

reg [31:0] fetched;  // a load or store moves its data between the next one's fetch and its launch
always @(posedge core_clk) if (core.decoder_trigger) fetched <= core.next_insn_opcode;

assign starts = core.launch_next_insn;
assign {pc, word} = {core.next_pc, core.decoder_pseudo_trigger ? fetched : core.next_insn_opcode};
assign decodes = core.decoder_trigger && !core.decoder_pseudo_trigger && !core.compressed_instr;
assign {decoded_pc, decoded_word} = {pc, core.mem_rdata_q};
assign writes = core.cpuregs_write;
assign {written_register, written_value} = {core.latched_rd, core.cpuregs_wrdata};
assign traps = has_stopped;
assign {loads, trap_cause, trap_value, has_handler} = 0;
assign host_read_data = host_address[4:0] ? core.cpuregs[host_address[4:0]] : 0;

task swap_for_fence;
  core.mem_rdata_q <= FENCE;
endtask

always @(posedge pokes) core.cpuregs[host_address[4:0]] <= host_write_data;

always @(posedge has_arrived) {core.count_cycle, core.count_instr} <= {first_cycle, first_instret};
