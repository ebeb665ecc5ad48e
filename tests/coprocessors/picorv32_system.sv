module system (input clk);
  logic [3:0] age = 0;
  wire resetn = &age;
  always @(posedge clk) if (!resetn) age <= age + 1;

  wire pcpi_valid, pcpi_wr, pcpi_wait, pcpi_ready, trap, mem_valid;
  wire [31:0] pcpi_insn, pcpi_rs1, pcpi_rs2, pcpi_rd, mem_addr, mem_wdata;
  wire [3:0] mem_wstrb;
  `include "memory.svh"

  rvhd_pcpi coprocessor (.*);
  picorv32 #(
      .ENABLE_PCPI(1), .ENABLE_FAST_MUL(1), .ENABLE_DIV(1), .BARREL_SHIFTER(1), .COMPRESSED_ISA(1),
      .PROGADDR_RESET(32'h80000000)
  ) core (
      .clk, .resetn, .trap, .mem_valid, .mem_addr, .mem_wdata, .mem_wstrb,
      .mem_ready(mem_valid), .mem_rdata(read(mem_addr)),
      .pcpi_valid, .pcpi_insn, .pcpi_rs1, .pcpi_rs2, .pcpi_wr, .pcpi_rd, .pcpi_wait, .pcpi_ready
  );
  always @(posedge clk) begin
    if (mem_valid && mem_wstrb != 0) write(mem_addr, mem_wstrb, mem_wdata);
    if (trap) $finish;
  end
endmodule
