"""What a spec costs on the chip, counted on an emulator."""
