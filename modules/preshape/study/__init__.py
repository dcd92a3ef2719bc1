"""The paper's claims as measures, and the reports that show them."""
