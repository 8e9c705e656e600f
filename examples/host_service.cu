// A kernel asks a host thread for help through pinned memory. The thread answers once, but ncu runs
// the kernel once for each pass, and the second pass gets no answer.
#include <chrono>
#include <cstdio>
#include <thread>

#include "examples/wait.cuh"

struct Mailbox {
  volatile int request;
  volatile int reply;
  int answered;
};

__global__ void ask_host(Mailbox* mailbox) {
  mailbox->request = 1;
  __threadfence_system();
  mailbox->answered = WaitUntilSet(&mailbox->reply) ? 1 : 0;
}

int main() {
  Mailbox* mailbox = nullptr;
  if (cudaMallocHost(&mailbox, sizeof *mailbox) != cudaSuccess) {
    std::puts("no GPU");
    return 77;
  }
  mailbox->request = 0;
  mailbox->reply = 0;
  std::thread server([mailbox] {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    while (mailbox->request == 0 && std::chrono::steady_clock::now() < deadline) {
    }
    mailbox->reply = 1;
  });

  ask_host<<<1, 1>>>(mailbox);
  cudaDeviceSynchronize();
  server.join();
  std::printf("answered: %d\n", mailbox->answered);
  return mailbox->answered == 1 ? 0 : 1;
}
