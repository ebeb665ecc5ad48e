// 16 KiB of RAM, and the UART and the test finisher where the system `virt` has them.
logic [31:0] ram[4096];
initial $readmemh("image.hex", ram);

function [31:0] read(input [31:0] address);
  read = ram[address[13:2]];
endfunction

task write(input [31:0] address, input [3:0] mask, input [31:0] data);
  if (address == 32'h10000000) $write("%c", data[7:0]);
  else if (address == 32'h100000) $finish;
  else for (int n = 0; n < 4; n++) if (mask[n]) ram[address[13:2]][8*n+:8] <= data[8*n+:8];
endtask
