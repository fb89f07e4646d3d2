#include "../../real/watch/roster.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <vector>

namespace vrank::real {
namespace {

/// Ten processes that spin in one collective, with a limit of ten seconds.
class Rosters : public ::testing::Test {
 protected:
  Rosters() {
    for (int process = 0; process < 10; ++process) {
      pulses.push_back({process, Presence::kPresent, true, 0, 0, 0, Label("MPI_Scan")});
    }
  }

  /// The fault after so many seconds, in each of which `next` changes every pulse.
  std::string after(int seconds, const std::function<void(Pulse&)>& next) {
    for (int second = 0; second <= seconds; ++second) {
      if (second > 0) roster.pass(Seconds(1));
      for (Pulse& pulse : pulses) {
        next(pulse);
        roster.hear(pulse);
      }
    }
    return roster.fault().value_or("none");
  }

  static void spin(Pulse& pulse) {
    ++pulse.beats;
    ++pulse.work;
  }

  Roster roster{Seconds(10)};
  std::vector<Pulse> pulses;
};

TEST_F(Rosters, SpinningInTheLibraryIsNoProgress) {
  EXPECT_EQ(after(9, spin), "none");
  EXPECT_EQ(after(1, spin), "the timeout of 10 s ran out: ranks 0-9 waited in MPI_Scan");
}

TEST_F(Rosters, OneProcessAtWorkKeepsTheJobAlive) {
  pulses[4].waiting = false;
  EXPECT_EQ(after(1000, spin), "none");
}

TEST_F(Rosters, SoDoStepsThatEnd) {
  EXPECT_EQ(after(1000,
                  [](Pulse& pulse) {
                    ++pulse.beats;
                    ++pulse.moves;
                  }),
            "none");
}

TEST_F(Rosters, SleepIsNoFaultIfNoOneWaits) {
  for (Pulse& pulse : pulses) pulse.waiting = false;
  EXPECT_EQ(after(1000, [](Pulse& pulse) { ++pulse.beats; }), "none");
}

TEST_F(Rosters, ASilentProcessIsAFaultEvenWhileOthersWork) {
  pulses[0].waiting = false;
  pulses[7].host = Label("node7");
  EXPECT_EQ(after(10,
                  [](Pulse& pulse) {
                    if (pulse.process != 7) spin(pulse);
                  }),
            "the timeout of 10 s ran out: rank 7 stopped answering in MPI_Scan on node7; "
            "rank 0 computed after MPI_Scan; ranks 1-6, 8-9 waited in MPI_Scan");
}

TEST_F(Rosters, EachArrivalGivesTheOthersTheWholeLimit) {
  for (Pulse& pulse : pulses) pulse.presence = Presence::kAbsent;
  for (int process = 0; process < 9; ++process) {
    pulses[process].presence = Presence::kPresent;
    EXPECT_EQ(after(9, spin), "none");
  }
  EXPECT_EQ(after(1, spin),
            "the timeout of 10 s ran out: rank 9 did not arrive; ranks 0-8 waited in MPI_Scan");
}

TEST_F(Rosters, ADeathIsAFaultAtOnceAndLeavingIsNone) {
  pulses[0].presence = Presence::kLeft;
  EXPECT_EQ(after(0, spin), "none");
  pulses[9].presence = Presence::kDead;
  EXPECT_EQ(after(0, spin),
            "rank 9 died in MPI_Scan; ranks 1-8 waited in MPI_Scan; rank 0 finished");
}

}  // namespace
}  // namespace vrank::real
