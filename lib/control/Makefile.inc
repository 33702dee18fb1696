libcore_la_SOURCES += \
	lib/control/absences.c lib/control/absences.h \
	lib/control/account.c lib/control/account.h \
	lib/control/comparison.c lib/control/comparison.h \
	lib/control/consensus.c lib/control/consensus.h \
	lib/control/control.c lib/control/control.h \
	lib/control/diagnosis.c lib/control/diagnosis.h \
	lib/control/failure.c lib/control/failure.h \
	lib/control/farewell.c lib/control/farewell.h \
	lib/control/hearing.c lib/control/hearing.h \
	lib/control/hellos.c lib/control/hellos.h \
	lib/control/inquiries.c lib/control/inquiries.h \
	lib/control/joining.c lib/control/joining.h \
	lib/control/leaving.c lib/control/leaving.h \
	lib/control/members.c lib/control/members.h \
	lib/control/request.c lib/control/request.h \
	lib/control/roll_call.c lib/control/roll_call.h \
	lib/control/sequence.h \
	lib/control/service.c lib/control/service.h \
	lib/control/shrinking.c lib/control/shrinking.h \
	lib/control/trace.c lib/control/trace.h \
	lib/control/watchdog.c lib/control/watchdog.h
