"""The analyses that choose a number format for each float operator."""
