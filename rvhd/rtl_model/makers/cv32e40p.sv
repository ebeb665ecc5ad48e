// CV32E40P in bench.sv. An instruction starts when it leaves decode.

`define CORE core.core_i
`define FETCH `CORE.if_stage_i
`define CSRS `CORE.cs_registers_i
`define REGISTERS `CORE.id_stage_i.register_file_i
localparam HAS_BUS_ERRORS = 0;

`INSTANCE
  .instr_req_o(fetch_request), .instr_addr_o(fetch_address), .instr_gnt_i(fetch_granted),
  .instr_rvalid_i(fetch_valid), .instr_rdata_i(fetch_data),
  .data_req_o(data_request), .data_addr_o(data_address), .data_gnt_i(data_granted),
  .data_we_o(data_writes), .data_be_o(data_mask), .data_wdata_o(data_out),
  .data_rvalid_i(data_valid), .data_rdata_i(data_in)
);

reg [31:0] unexpanded;  // decode keeps a compressed instruction only as what it expands to
always @(posedge core_clk)
  if (`FETCH.if_valid && `FETCH.instr_valid) unexpanded <= `FETCH.instr_aligned;

// A jump that waits for the link register of the jump before it starts with that wait, which
// thus counts as its own cycle, and not as one of the earlier jump.
wire leaves = `CORE.id_valid && `CORE.is_decoding;
reg follows_jump, has_waited;
wire awaits_link = follows_jump && `CORE.is_decoding && `CORE.id_stage_i.jr_stall;
always @(posedge core_clk)
  {follows_jump, has_waited} <= {leaves && `CORE.id_stage_i.controller_i.jump_in_dec, awaits_link};

assign starts = awaits_link || leaves && !has_waited;
assign {pc, word} = {`FETCH.pc_id_o, unexpanded};
assign decodes = `FETCH.instr_valid_id_o && !`FETCH.is_compressed_id_o;
assign {decoded_pc, decoded_word} = {pc, `FETCH.instr_rdata_id_o};
assign {writes, loads} = {`REGISTERS.we_b_i, `REGISTERS.we_a_i};
assign {written_register, written_value} = {`REGISTERS.waddr_b_i[4:0], `REGISTERS.wdata_b_i};
assign {loaded_register, loaded_value} = {`REGISTERS.waddr_a_i[4:0], `REGISTERS.wdata_a_i};
assign traps = `CORE.csr_save_cause;
assign trap_cause = `CORE.csr_cause;
assign {trap_value, has_stopped} = 0;
assign has_handler = `CSRS.mtvec_q != 0;
assign host_read_data = `REGISTERS.mem[host_address[4:0]];

task swap_for_fence;
  `FETCH.instr_rdata_id_o <= FENCE_I;
endtask

always @(posedge pokes) `REGISTERS.mem[host_address[4:0]] <= host_write_data;

always @(posedge has_arrived) begin
  `CSRS.mhpmcounter_q[0] <= first_cycle;
  `CSRS.mhpmcounter_q[2] <= first_instret;
end
