from tokamak import DT, LEGACY, STEPS, SUB_CYCLES, start

k, species, markers = start(LEGACY)

with k.profile() as times:
    for _ in range(STEPS):
        k.legacy_push(len(markers), markers, species, DT, SUB_CYCLES)
        k.legacy_deposit(len(markers), markers)

print(times)
