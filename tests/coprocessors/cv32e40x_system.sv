module system (input clk);
  logic [3:0] age = 0;
  wire rst_n = &age;
  always @(posedge clk) if (!rst_n) age <= age + 1;

  wire instr_req_o, data_req_o, data_we_o;
  wire [31:0] instr_addr_o, data_addr_o, data_wdata_o;
  wire [3:0] data_be_o;
  logic instr_rvalid_i = 0, data_rvalid_i = 0;
  logic [31:0] instr_rdata_i, data_rdata_i;
  `include "memory.svh"

  // The data memory grants only now and then, so that the pipeline stalls at every kind of place.
  logic [6:0] noise = 1;
  wire data_gnt_i = noise[0];

  if_xif #(.X_NUM_RS(3)) xif ();
  rvhd_cv_x_if coprocessor (
      .clk_i(clk), .rst_ni(rst_n), .ex_ready_i(core.ex_ready),
      .xif_compressed(xif), .xif_issue(xif), .xif_commit(xif), .xif_mem(xif), .xif_result(xif)
  );
  cv32e40x_core #(.X_EXT(1), .X_NUM_RS(3)) core (
      .clk_i(clk), .rst_ni(rst_n), .boot_addr_i(32'h80000000), .fetch_enable_i(1'b1),
      .instr_req_o, .instr_gnt_i(1'b1), .instr_rvalid_i, .instr_addr_o, .instr_rdata_i,
      .data_req_o, .data_gnt_i, .data_rvalid_i, .data_addr_o, .data_be_o, .data_we_o,
      .data_wdata_o, .data_rdata_i,
      .xif_compressed_if(xif), .xif_issue_if(xif), .xif_commit_if(xif), .xif_mem_if(xif),
      .xif_mem_result_if(xif), .xif_result_if(xif)
  );
  always @(posedge clk) begin
    noise <= {noise[5:0], noise[6] ^ noise[5]};
    instr_rvalid_i <= instr_req_o;
    instr_rdata_i <= read(instr_addr_o);
    data_rvalid_i <= data_req_o && data_gnt_i;
    data_rdata_i <= read(data_addr_o);
    if (data_req_o && data_gnt_i && data_we_o) write(data_addr_o, data_be_o, data_wdata_o);
  end
endmodule
