"""What energy is reckoned from: cost tables, the SRAM model, and counts of toggling bits."""
