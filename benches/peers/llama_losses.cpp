// A loss for every token from libllama, whose own programs compute only the last logits or read text.

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <llama.h>

namespace {

// Tokens in one call. More leave the CPU's caches and are slower.
constexpr int CALL_TOKENS = 1500;

llama_model *model;
llama_context *context;
llama_batch batch;
int together;

float loss(const float *logits, int classes, int target) {
    float highest = logits[0], sum = 0;
    for (int i = 0; i < classes; i++) highest = std::max(highest, logits[i]);
    for (int i = 0; i < classes; i++) sum += std::exp(logits[i] - highest);
    return highest + std::log(sum) - logits[target];
}

}  // namespace

// Each function that can fail returns whether it did.
extern "C" {

int load(const char *path) {
    llama_log_set([](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
    }, nullptr);
    llama_backend_init();
    model = llama_model_load_from_file(path, llama_model_default_params());
    return !model;
}

const char *features() { return llama_print_system_info(); }

void use_threads(int threads) { llama_set_n_threads(context, threads, threads); }

// Replaces the context with one for this job.
int prepare(int streams, int tokens, int piece, int threads) {
    llama_free(context);
    llama_batch_free(batch);
    together = std::clamp(CALL_TOKENS / piece, 1, streams);
    llama_context_params params = llama_context_default_params();
    params.n_seq_max = together;
    params.n_ctx = together * tokens;
    params.n_batch = params.n_ubatch = together * piece;
    params.n_threads = params.n_threads_batch = threads;
    params.type_k = params.type_v = GGML_TYPE_F32;
    context = llama_init_from_model(model, params);
    batch = llama_batch_init(together * piece, 0, 1);
    return !context;
}

// `targets` and `losses` are `streams` rows of `tokens`. Token 0 stands before each row.
int score(const int *targets, int streams, int tokens, int piece, float *losses) {
    const int classes = llama_vocab_n_tokens(llama_model_get_vocab(model));
    for (int first = 0; first < streams; first += together) {
        llama_memory_clear(llama_get_memory(context), false);
        batch.n_tokens = std::min(together, streams - first) * piece;
        for (int done = 0; done < tokens; done += piece) {
            const auto place = [&](int i) { return (first + i / piece) * tokens + done + i % piece; };
            for (int i = 0; i < batch.n_tokens; i++) {
                batch.pos[i] = done + i % piece;
                batch.token[i] = batch.pos[i] ? targets[place(i) - 1] : 0;
                batch.n_seq_id[i] = 1;
                batch.seq_id[i][0] = i / piece;
                batch.logits[i] = true;
            }
            if (llama_decode(context, batch)) return true;
            for (int i = 0; i < batch.n_tokens; i++) {
                losses[place(i)] = loss(llama_get_logits_ith(context, i), classes, targets[place(i)]);
            }
        }
    }
    return false;
}
}
