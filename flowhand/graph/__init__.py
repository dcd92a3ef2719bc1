"""Graph files: one model, its checks, and the flat plan that the runtime follows."""
