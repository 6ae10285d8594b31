import stand_in_adapter

musa = stand_in_adapter.install("musa", "MUSA_VISIBLE_DEVICES", ["is_tf32_supported"], (2, 2))
