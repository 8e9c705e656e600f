// Other ways in which a kernel and the host talk, and twins in which they only seem to.
#pragma once

#include "tests/zoo/variations/device_waits.cuh"

__global__ void ask_in_one_word(volatile int* mailbox, int* out) {
  *mailbox = 1;
  __threadfence_system();
  *out = SpinUntil([=] { return *mailbox == 2; });
}

__global__ void notify(volatile int* bell, int ticket) {
  if (threadIdx.x == 0) *bell = ticket;
  __threadfence_system();
}

__global__ void check_input(const int* input, volatile int* error) {
  if (input[threadIdx.x] < 0) *error = 1;
}

__global__ void delay(volatile int* state) {
  for (const auto end = NowNs() + 100000000; *state == 0 && NowNs() < end;) {
  }
  if (*state == 0) *state = 2;
}

// As an autotuner holds its stream back while it issues the work to time.
inline bool DelayThatGivesUp() {
  int *state = MappedInts(), *data = DeviceInts();
  Responder idle(MappedInts(), 1);
  Preload(add_one);
  InRange([&] {
    delay<<<1, 1>>>(state);
    add_one<<<1, 32>>>(data);
    Shared(state) = 1;
  });
  return idle.Finish() == 0 && Read(data) == 1;
}

inline bool ManagedReleasedByLauncher() {
  int *flag = ManagedInts(), *out = DeviceInts();
  InRange([&] {
    wait_flag<<<1, 1>>>(flag, out);
    Shared(flag) = 1;
  });
  return Read(out) == 1;
}

inline bool LauncherReleasesLate() {
  int *flag = MappedInts(), *out = DeviceInts();
  InRange([&] {
    wait_flag<<<1, 1>>>(flag, out);
    std::this_thread::sleep_for(Milliseconds(100));
    Shared(flag) = 1;
  });
  return Read(out) == 1;
}

inline bool HostTimerThread() {
  int *flag = MappedInts(), *out = DeviceInts();
  InRange([&] {
    std::thread timer([&] {
      std::this_thread::sleep_for(Milliseconds(20));
      Shared(flag) = 1;
    });
    wait_flag<<<1, 1>>>(flag, out);
    timer.join();
  });
  return Read(out) == 1;
}

inline bool OneWordMailbox() {
  int *mailbox = MappedInts(), *out = DeviceInts();
  std::atomic<bool> stop{false};
  std::thread server([&] {
    while (!stop && Shared(mailbox) != 1) {
    }
    Shared(mailbox) = 2;
  });
  InRange([&] { ask_in_one_word<<<1, 1>>>(mailbox, out); });
  stop = true;
  server.join();
  return Read(out) == 1;
}

inline bool ReplyInOtherBuffer() {
  int *request = MappedInts(), *reply = MappedInts(1 << 20), *out = DeviceInts();
  std::atomic<bool> stop{false};
  std::thread server([&] {
    while (!stop && Shared(request) == 0) {
    }
    Shared(reply) = 1;
  });
  InRange([&] { exchange<<<1, 1>>>(request, reply, out); });
  stop = true;
  server.join();
  return Read(out) == 1;
}

inline bool QuickDoorbell() {
  int* words = MappedInts();
  Responder responder(words, 1000);
  InRange([&] { notify<<<1, 32>>>(words, 5); });
  std::this_thread::sleep_for(Milliseconds(20));
  return responder.Finish() == 1;
}

inline bool UnusedErrorFlag() {
  int *words = MappedInts(), *input = DeviceInts();
  Responder responder(words, 1000);
  InRange([&] { check_input<<<1, 32>>>(input, words); });
  return responder.Finish() == 0;
}

inline bool FlagSetInsideRange() {
  int *flag = MappedInts(), *out = DeviceInts();
  InRange([&] {
    Shared(flag) = 1;
    wait_flag<<<1, 1>>>(flag, out);
  });
  return Read(out) == 1;
}
