"""Facts about vendors, cards, torch's names and packages. Needs no torch."""
