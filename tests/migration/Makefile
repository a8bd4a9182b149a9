include generated/fortlane.mk

all: main main_c

main: main.f90 $(FORTLANE_LIBRARY)
	$(FORTLANE_FC) $(FORTLANE_INCLUDE) $< $(FORTLANE_LIBS) -o $@

main_c: main.c $(FORTLANE_LIBRARY)
	$(FORTLANE_FC) -Wall -Werror $(FORTLANE_INCLUDE) $< $(FORTLANE_LIBS) -o $@
