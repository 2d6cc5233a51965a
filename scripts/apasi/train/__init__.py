"""DPO with LoRA, on the fast engine or through TRL."""
