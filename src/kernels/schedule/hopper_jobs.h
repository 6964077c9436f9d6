#pragma once

#include "kernels/arch/tma.h"
#include "kernels/attention/launch.h"

namespace fattn {

// On Hopper, workgroups stay resident and take one item after another. One warp turns items into jobs, and
// the others read them from here. A job whose `blocks` is negative ends the work.
template <class Job, int Stages>
struct JobQueue : Ring<Stages> {
  Job jobs[Stages];

  FATTN_INLINE const Job& operator[](RingCursor<Stages> at) const { return jobs[at.stage]; }

  // Calls find(item, post) for each of the workgroup's items.
  template <class Find>
  FATTN_INLINE void deal(const Dealing& dealing, int items, Find find) {
    RingCursor<Stages> at;
    const auto post = [&](const Job& job) {
      if (lane_index() == 0) jobs[at.stage] = job;
      this->fill(at);
      at.advance();
      this->await_space(at);
    };
    const auto after = [&](int item) {
      if (!dealing.tickets) return item + dealing.workgroups;
      return dealing.workgroups +
             uniform(lane_index() == 0 ? take_ticket(dealing.tickets + workgroup_y()) : 0);
    };
    for (int item = workgroup_x(); item < items; item = after(item)) find(item, post);
    if (lane_index() == 0) jobs[at.stage].blocks = -1;
    this->fill(at);
  }

  // Calls serve(job) with a copy of each job.
  template <class Serve>
  FATTN_INLINE void follow(Serve serve) {
    for (RingCursor<Stages> at;; at.advance()) {
      this->await_data(at);
      if (jobs[at.stage].blocks < 0) return;
      const Job job = jobs[at.stage];
      this->release(at);
      serve(job);
    }
  }
};

}  // namespace fattn
