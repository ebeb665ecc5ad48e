// Ibex in bench.sv. An instruction starts when it enters the second stage.

`define CORE core.u_ibex_core
`define FETCH `CORE.if_stage_i
`define CSRS `CORE.cs_registers_i
`define REGISTERS core.gen_regfile_ff.register_file_i
localparam HAS_BUS_ERRORS = 1;

`INSTANCE
  .instr_req_o(fetch_request), .instr_addr_o(fetch_address), .instr_gnt_i(fetch_granted),
  .instr_rvalid_i(fetch_valid), .instr_rdata_i(fetch_data), .instr_err_i(fetch_absent),
  .data_req_o(data_request), .data_addr_o(data_address), .data_gnt_i(data_granted),
  .data_we_o(data_writes), .data_be_o(data_mask), .data_wdata_o(data_out),
  .data_rvalid_i(data_valid), .data_rdata_i(data_in), .data_err_i(data_valid && data_absent)
);

assign starts = `FETCH.instr_new_id_d && !`FETCH.pc_set_i;
assign {pc, word} = {`FETCH.pc_if_o, `FETCH.if_instr_rdata};
assign decodes = `FETCH.instr_new_id_q && !`FETCH.instr_is_compressed_id_o;
assign {decoded_pc, decoded_word} = {`FETCH.pc_id_o, `FETCH.instr_rdata_id_o};
assign writes = `REGISTERS.we_a_i;
assign {written_register, written_value} = {`REGISTERS.waddr_a_i, `REGISTERS.wdata_a_i};
assign {loads, has_stopped} = 0;
assign traps = `CORE.csr_save_cause;
assign trap_cause = `CORE.exc_cause.lower_cause;
assign trap_value = `CORE.csr_mtval;
assign has_handler = `CSRS.mtvec_q[31:2] != 0;
assign host_read_data = `REGISTERS.rf_reg[host_address[4:0]];

task swap_for_fence;
  `FETCH.instr_rdata_id_o <= FENCE_I;
  `FETCH.instr_rdata_alu_id_o <= FENCE_I;
endtask

for (genvar n = 1; n < 32; n++)
  always @(posedge pokes)
    if (host_address[4:0] == n) `REGISTERS.g_rf_flops[n].rf_reg_q <= host_write_data;

always @(posedge has_arrived) begin
  `CSRS.mcycle_counter_i.counter_q <= first_cycle;
  `CSRS.minstret_counter_i.counter_q <= first_instret;
  if (starts_in_user_mode) `CSRS.priv_lvl_q <= ibex_pkg::PRIV_LVL_U;
end
