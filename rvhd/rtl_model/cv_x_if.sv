
// The same behind the interface `if_xif` of CV32E40X. Give every if_xif port the one instance
// that the core has. That and the core need X_ID_WIDTH = 4, and X_NUM_RS = 3 if anything reads rs3.
module rvhd_cv_x_if (
    input logic clk_i,
    input logic rst_ni,
    input logic ex_ready_i,
    if_xif.coproc_compressed xif_compressed,
    if_xif.coproc_issue xif_issue,
    if_xif.coproc_commit xif_commit,
    if_xif.coproc_mem xif_mem,
    if_xif.coproc_result xif_result
);
  logic accept, writeback, we;
  logic [3:0] id;
  logic [4:0] rd;
  logic [31:0] data;

  rvhd_coprocessor coprocessor (
      .clk_i,
      .rst_ni,
      .ex_ready_i,
      .issue_valid(xif_issue.issue_valid),
      .issue_ready(xif_issue.issue_ready),
      .issue_instr(xif_issue.issue_req.instr),
      .issue_id(xif_issue.issue_req.id),
      .issue_rs(96'(xif_issue.issue_req.rs)),
      .issue_rs_valid(3'(xif_issue.issue_req.rs_valid)),
      .issue_accept(accept),
      .issue_writeback(writeback),
      .commit_valid(xif_commit.commit_valid),
      .commit_id(xif_commit.commit.id),
      .commit_kill(xif_commit.commit.commit_kill),
      .result_valid(xif_result.result_valid),
      .result_ready(xif_result.result_ready),
      .result_id(id),
      .result_data(data),
      .result_rd(rd),
      .result_we(we)
  );

  always_comb begin
    xif_issue.issue_resp = '0;
    xif_issue.issue_resp.accept = accept;
    xif_issue.issue_resp.writeback = writeback;
  end

  always_comb begin
    xif_result.result = '0;
    xif_result.result.id = id;
    xif_result.result.data = data;
    xif_result.result.rd = rd;
    xif_result.result.we = we;
  end

  assign xif_compressed.compressed_ready = 1'b1;
  assign xif_compressed.compressed_resp = '0;
  assign xif_mem.mem_valid = 1'b0;
  assign xif_mem.mem_req = '0;
endmodule
