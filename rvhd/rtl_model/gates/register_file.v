// Yosys maps the register file with this: flip-flops, read through one-hot AND-OR trees. Only the
// old and the new register's bits then move, where a tree of multiplexers stirs all of them.
(* techmap_celltype = "$mem_v2" *)
module register_file (RD_CLK, RD_EN, RD_ARST, RD_SRST, RD_ADDR, RD_DATA,
                      WR_CLK, WR_EN, WR_ADDR, WR_DATA);
  parameter MEMID = "", SIZE = 1, OFFSET = 0, ABITS = 1, WIDTH = 1, INIT = 0;
  parameter RD_PORTS = 1, RD_CLK_ENABLE = 0, RD_CLK_POLARITY = 0, RD_TRANSPARENCY_MASK = 0;
  parameter RD_COLLISION_X_MASK = 0, RD_WIDE_CONTINUATION = 0, RD_CE_OVER_SRST = 0;
  parameter RD_ARST_VALUE = 0, RD_SRST_VALUE = 0, RD_INIT_VALUE = 0;
  parameter WR_PORTS = 1, WR_CLK_ENABLE = 0, WR_CLK_POLARITY = 0, WR_PRIORITY_MASK = 0;
  parameter WR_WIDE_CONTINUATION = 0;

  input [RD_PORTS-1:0] RD_CLK, RD_EN, RD_ARST, RD_SRST;
  input [RD_PORTS*ABITS-1:0] RD_ADDR;
  output [RD_PORTS*WIDTH-1:0] RD_DATA;
  input [WR_PORTS-1:0] WR_CLK;
  input [WR_PORTS*WIDTH-1:0] WR_EN, WR_DATA;
  input [WR_PORTS*ABITS-1:0] WR_ADDR;

  wire _TECHMAP_FAIL_ = WR_PORTS < 1 || WR_PORTS > 2 || RD_CLK_ENABLE != 0;
  wire [SIZE*WIDTH-1:0] bits; // bit by bit, so that a column is a slice
  genvar row, column, port;
  generate
    for (row = 0; row < SIZE; row = row + 1) begin : rows
      reg [WIDTH-1:0] word;
      if (WR_PORTS == 2) begin
        wire first = WR_EN[0] && WR_ADDR[0+:ABITS] == row;
        wire second = WR_EN[WIDTH] && WR_ADDR[ABITS+:ABITS] == row;
        // With masks in place of a multiplexer, only the row that is written sees the data move.
        wire [WIDTH-1:0] data =
            WR_DATA[0+:WIDTH] & {WIDTH{first}} | WR_DATA[WIDTH+:WIDTH] & {WIDTH{second}};
        always @(posedge WR_CLK[0]) if (first || second) word <= data;
      end else
        always @(posedge WR_CLK[0]) if (WR_EN[0] && WR_ADDR == row) word <= WR_DATA;
      for (column = 0; column < WIDTH; column = column + 1) begin : columns
        assign bits[column*SIZE+row] = row != 0 && word[column]; // x0 is not stored
      end
    end
    for (port = 0; port < RD_PORTS; port = port + 1) begin : ports
      wire [SIZE-1:0] chosen = 1 << RD_ADDR[port*ABITS+:ABITS];
      for (column = 0; column < WIDTH; column = column + 1) begin : columns
        assign RD_DATA[port*WIDTH+column] = |(chosen & bits[column*SIZE+:SIZE]);
      end
    end
  endgenerate
endmodule
