from tokamak import DT, LEGACY, STEPS, SUB_CYCLES, start

k, species, markers = start(LEGACY)
k.allocate_markers(len(markers))
k.modules.ptl_module.ptl[:] = markers

with k.profile() as times:
    for _ in range(STEPS):
        k.legacy_push(species, DT, SUB_CYCLES)
        k.legacy_deposit()

print(times)
