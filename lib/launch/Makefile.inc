libcore_la_SOURCES += \
	lib/launch/discovery.c lib/launch/launch.h \
	lib/launch/bootstrap.c lib/launch/bootstrap.h \
	lib/launch/bootstrap_folder.c lib/launch/bootstrap_tcp.c \
	lib/launch/child.c lib/launch/child.h \
	lib/launch/claims.c lib/launch/claims.h \
	lib/launch/host_list.c lib/launch/host_list.h \
	lib/launch/identity.c lib/launch/identity.h \
	lib/launch/launchers.c lib/launch/launchers.h \
	lib/launch/manager.c lib/launch/manager.h \
	lib/launch/pmi.c lib/launch/pmi.h \
	lib/launch/pmix.c lib/launch/pmix.h \
	lib/launch/proc.c lib/launch/proc.h \
	lib/launch/rendezvous.c \
	lib/launch/settings.c lib/launch/settings.h \
	lib/launch/slurm.c lib/launch/slurm.h \
	lib/launch/socket.c lib/launch/socket.h \
	lib/launch/values.c lib/launch/values.h
