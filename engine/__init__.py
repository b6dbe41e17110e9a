"""The compiled chart, agenda and features. It knows no Gymnasium, PyTorch or gold tree."""
