"""The BiLSTM-CRF and its inference networks."""
