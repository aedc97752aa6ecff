# make && build/demo
LOOPWRIGHT ?= loopwright
CFLAGS ?= -O3 -Wall -Wextra
KERNELS := depthwise nbody
STEMS := $(KERNELS:%=build/%)

build/demo: main.c $(STEMS:=.o)
	$(CC) $(CFLAGS) -Ibuild $^ $(STEMS:%=@%.flags) -lm -o $@

$(STEMS:=.o): %.o: %.c %.h %.flags
	$(CC) $(CFLAGS) @$*.flags -c $< -o $@

# A file whose text stays the same keeps its time stamp, so a stamp records that the schedule ran.
$(STEMS:=.stamp): build/%.stamp: kernels/%.py
	$(LOOPWRIGHT) compile $< -o build --flags --stamp $@
$(STEMS:=.c): %.c: %.stamp ;
$(STEMS:=.h): %.h: %.stamp ;
$(STEMS:=.flags): %.flags: %.stamp ;

# What each schedule imports and reads.
-include $(STEMS:=.d)
