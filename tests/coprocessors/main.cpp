#include "Vsystem.h"

int main()
{
    Vsystem system;
    for (int edge = 0; edge < 400000 && !Verilated::gotFinish(); edge++) {
        system.clk = edge & 1;
        system.eval();
    }
}
