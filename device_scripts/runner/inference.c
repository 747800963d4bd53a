#include "inference.h"

#include "arguments.h"
#include "clock.h"
#include "delegates.h"
#include "events.h"
#include "probe.h"
#include "runtime.h"
#include "tensors.h"

typedef struct {
    Model *model;
    Interpreter *interpreter;
    OwnedDelegate accelerator;
    OwnedDelegate xnnpack;
    int threads;
    bool probing;
} Session;

// Replaces any earlier interpreter: a delegate that failed may have left that one half changed.
static bool create_interpreter(Session *session) {
    if (session->interpreter) tflite.InterpreterDelete(session->interpreter);
    InterpreterOptions *options = tflite.InterpreterOptionsCreate();
    if (session->threads > 0) tflite.InterpreterOptionsSetNumThreads(options, session->threads);
    session->interpreter = tflite.InterpreterCreate(session->model, options);
    tflite.InterpreterOptionsDelete(options);
    if (!session->interpreter) {
        event_error("model", "TFLite could not build an interpreter for the model");
        return false;
    }
    if (session->probing && !probe_attach(session->interpreter)) {
        event_error("probe", "TFLite refused the probe");
        return false;
    }
    return true;
}

static void report_delegate(const char *outcome, int status) {
    event_begin("delegate");
    event_text("outcome", outcome);
    event_int("status", status);
    event_end();
}

// A delegate that cannot be created or applied is no reason to stop: most apps go on with the CPU.
static bool add_accelerator(Session *session, const char *kind) {
    event_step("create_delegate");
    session->accelerator = delegate_create(kind);
    Delegate *delegate = session->accelerator.delegate;
    if (!delegate) {
        report_delegate("not_created", STATUS_ERROR);
        return true;
    }
    event_step("apply_delegate");
    int status = session->probing ? probe_apply(session->interpreter, delegate)
                                  : tflite.InterpreterModifyGraphWithDelegate(session->interpreter, delegate);
    report_delegate(status == STATUS_OK ? "applied" : "not_applied", status);
    return status == STATUS_OK || create_interpreter(session);
}

// The C API does not add XNNPACK by itself, whereas an app's Java or C++ interpreter does.
static void add_xnnpack(Session *session) {
    event_step("apply_xnnpack");
    session->xnnpack = xnnpack_create(session->threads);
    if (!session->xnnpack.delegate) return;
    int status = tflite.InterpreterModifyGraphWithDelegate(session->interpreter, session->xnnpack.delegate);
    // With this status TFLite has removed every delegate, the accelerator's too.
    if (status == STATUS_DELEGATE_ERROR && session->accelerator.delegate) report_delegate("not_applied", status);
}

static bool load(Session *session) {
    event_step("load_model");
    int64_t started = now_ns();
    session->model = tflite.ModelCreateFromFile(argument_required("model"));
    if (!session->model) {
        event_error("model", "TFLite could not read the model");
        return false;
    }
    if (!create_interpreter(session)) return false;
    const char *kind = argument_or("delegate", "cpu");
    if (strcmp(kind, "cpu") != 0 && !add_accelerator(session, kind)) return false;
    add_xnnpack(session);

    event_step("allocate");
    int status = tflite.InterpreterAllocateTensors(session->interpreter);
    if (status != STATUS_OK) {
        event_error("allocate", "TFLite could not prepare the model (status %d)", status);
        return false;
    }
    int64_t elapsed = now_ns() - started;
    event_begin("loaded");
    event_int("ns", elapsed);
    event_end();
    return true;
}

static bool timed_invoke(Interpreter *interpreter, int64_t *elapsed) {
    int64_t started = now_ns();
    int status = tflite.InterpreterInvoke(interpreter);
    *elapsed = now_ns() - started;
    if (status != STATUS_OK) event_error("invoke", "the inference failed (status %d)", status);
    return status == STATUS_OK;
}

// Runs up to `most` inferences, but stops after `least` once the time budget is spent.
// Nothing is written between inferences, so that writing does not disturb them.
static bool measure(Interpreter *interpreter, const char *phase, int least, int most, int budget_ms) {
    if (most <= 0) return true;
    event_step(phase);
    int64_t *samples = calloc((size_t)most, sizeof *samples);
    int64_t stop_at = now_ns() + (int64_t)budget_ms * 1000000;
    int count = 0;
    bool succeeded = samples != NULL;
    while (succeeded && count < most && (count < least || now_ns() < stop_at)) {
        succeeded = timed_invoke(interpreter, &samples[count]);
        count += succeeded;
    }
    event_begin("timings");
    event_text("phase", phase);
    event_int64s("ns", samples, count);
    event_end();
    return succeeded;
}

static bool infer(Interpreter *interpreter) {
    event_step("read_inputs");
    if (!tensors_read_inputs(interpreter) || !measure(interpreter, "first", 1, 1, 0)) return false;
    // From the first inference, so that a model with state gives the same outputs however many follow.
    if (argument_int("outputs", 1)) tensors_write_outputs(interpreter);
    int runs = argument_int("runs", 0);
    int budget_ms = argument_int("budget_ms", 0);
    return measure(interpreter, "warmup", 1, argument_int("warmup", 0), budget_ms) &&
           measure(interpreter, "measure", argument_int("min_runs", runs), runs, budget_ms);
}

static void read_plan(const Session *session) {
    if (!session->probing) return;
    event_step("read_plan");
    probe_report(session->xnnpack.delegate);
}

static void close_session(Session *session) {
    event_step("close");
    tflite.InterpreterDelete(session->interpreter);  // Before its delegates.
    delegate_destroy(&session->xnnpack);
    delegate_destroy(&session->accelerator);
    tflite.ModelDelete(session->model);
}

bool inference_run(void) {
    event_step("load_runtime");
    if (!runtime_load(argument_required("runtime"))) return false;

    Session session = {.threads = argument_int("threads", 0), .probing = argument_int("probe", 0)};
    if (!load(&session)) return false;
    read_plan(&session);
    if (argument_int("invoke", 1)) {
        if (!infer(session.interpreter)) return false;
        read_plan(&session);  // Control flow can undo a delegate in the middle of an inference.
    }
    close_session(&session);
    return true;
}
