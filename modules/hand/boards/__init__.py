"""Real hands over serial links: protocols, the safety layer, the Hand modules, and an emulator of each board."""
