"""What users call: `Parser`, its analyses, and raw text."""
