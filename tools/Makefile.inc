bin_PROGRAMS += tools/collshim
tools_collshim_LDADD = libcollshim.la -ldl
tools_collshim_SOURCES = \
	tools/arguments.c tools/arguments.h \
	tools/capabilities.c tools/capabilities.h \
	tools/commands.h \
	tools/doctor/doctor.c \
	tools/doctor/facts.c tools/doctor/facts.h \
	tools/doctor/findings.c tools/doctor/findings.h \
	tools/info.c \
	tools/main.c \
	tools/output.c tools/output.h \
	tools/plan.c \
	tools/preload.c tools/preload.h \
	tools/run.c tools/run.h \
	tools/status/answer.c tools/status/ask.c tools/status/culprits.c tools/status/job.h \
	tools/status/report.c tools/status/status.c \
	tools/trace/record.c tools/trace/record.h \
	tools/trace/report.c tools/trace/timeline.c tools/trace/trace.c \
	tools/tune/destination.c tools/tune/destination.h \
	tools/tune/search.c tools/tune/search.h \
	tools/tune/trial.c tools/tune/trial.h \
	tools/tune/tune.c

dist_man1_MANS = tools/collshim.1 tools/collshim-bench.1
EXTRA_DIST += tools/capabilities-page docs/capabilities.md docs/launching.md docs/tuning.md
