from tokamak import DT, LEGACY, STEPS, SUB_CYCLES, start

k, species, markers = start(LEGACY)
k.allocate_markers(len(markers))
ptl = k.modules.ptl_module.ptl  # Fortran's own array of structures
ptl[:] = markers

for _ in range(STEPS):
    k.legacy_push(species, DT, SUB_CYCLES)
    k.legacy_deposit()

deposited = k.modules.deposit_module.deposited  # a view, in Fortran order
print(deposited.sum())
