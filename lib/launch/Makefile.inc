libcore_la_SOURCES += \
	lib/launch/discovery.c lib/launch/launch.h \
	lib/launch/bootstrap.c lib/launch/bootstrap.h \
	lib/launch/bootstrap_folder.c lib/launch/bootstrap_tcp.c \
	lib/launch/rendezvous.c \
	lib/launch/settings.c lib/launch/settings.h \
	lib/launch/slurm.c lib/launch/slurm.h \
	lib/launch/socket.c lib/launch/socket.h \
	lib/launch/values.c lib/launch/values.h
