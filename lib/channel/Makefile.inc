libcore_la_SOURCES += \
	lib/channel/channel.c lib/channel/channel.h \
	lib/channel/endpoints.c lib/channel/endpoints.h \
	lib/channel/inboxes.c lib/channel/inboxes.h \
	lib/channel/lifeline.c lib/channel/lifeline.h \
	lib/channel/packet.c lib/channel/packet.h \
	lib/channel/pieces.c lib/channel/pieces.h \
	lib/channel/wire.c lib/channel/wire.h
