/* Answers to each runtime's entry point, adds nothing, and leaves a file to show that it was called. */
#include <stdio.h>

static void mark(void) { fclose(fopen(MARKER, "w")); }

void *RegisterCustomOps(void *options, void *api) { mark(); return NULL; }

void create_extensions(void *extensions) { mark(); }

static int prepare(void *context, void *delegate) { return 0; }
static struct { void *data; int (*prepare)(void *, void *); void *rest[8]; } delegate = {NULL, prepare};
void *tflite_plugin_create_delegate(void *keys, void *values, size_t count, void *report) { mark(); return &delegate; }
void tflite_plugin_destroy_delegate(void *delegate) {}
