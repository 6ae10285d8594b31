import stand_in_adapter

mlu = stand_in_adapter.install("mlu", "MLU_VISIBLE_DEVICES", ["init"], (5, 0))
