"""Networks, recipes, export and evaluation. Only the modules that train import torch."""
