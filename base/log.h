/* Lines on standard error. */
#ifndef CS_BASE_LOG_H
#define CS_BASE_LOG_H

typedef enum cs_log_level { CS_LOG_ERROR, CS_LOG_WARN, CS_LOG_INFO, CS_LOG_DEBUG } cs_log_level;

/* For the whole process; CS_LOG_WARN until set. */
void cs_log_set_level(cs_log_level level);

/* Writes "collshim: ", the text and a newline at once, so that ranks' lines do not mix. */
void cs_log(cs_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
