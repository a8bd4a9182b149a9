include generated/fortlane.mk

all: main main_c main_threads

main: main.f90 $(FORTLANE_LIBRARY)
	$(FORTLANE_FC) $(FORTLANE_INCLUDE) $< $(FORTLANE_LIBS) -o $@

main_c: main.c
main_threads: main_threads.c
main_c main_threads: $(FORTLANE_LIBRARY)
	$(FORTLANE_FC) -Wall -Werror -pthread $(FORTLANE_INCLUDE) $(filter %.c,$^) $(FORTLANE_LIBS) -o $@
