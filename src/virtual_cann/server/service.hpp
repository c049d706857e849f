// What the simulator does for each request.
#pragma once

#include "virtual_cann/protocol/spawn.hpp"
#include "virtual_cann/server/watchdog.hpp"

namespace plait::cann {

class Service {
 public:
  /// Throws InputError for a bad topology.
  explicit Service(SimulatorSettings settings);

  /// Serves the parent and whoever else connects, until all have hung up.
  void run(Socket parent, const File& listener);

 private:
  /// Returned by a handler that sends no reply now, since Waits will send it or it has been sent.
  struct Later {};

  void receive_from(Process& process);
  void dispatch(Process& process, const Frame& frame);
  Caller caller_of(Process& process, const Origin& origin);
  void hang_up(Process& process);
  void push(const Caller& caller, QueueId queue, QueuedStep step);
  Later wait_for(const Caller& caller, decltype(Wait::goal) goal, std::string description = "",
                 Seconds deadline = never);
  /// For an error that no reply can carry.
  void log_error(const Process& process, const std::string& error);

  Welcome serve(const Caller& caller, const Hello& request);
  void serve(const Caller& caller, const SelectDevice& request);
  void serve(const Caller& caller, const EndThread& request);
  void serve(const Caller& caller, const ProcessIdle& request);
  void serve(const Caller& caller, const ProcessStalled& request);
  void serve(const Caller& caller, const ErrorReturned& request);
  void serve(const Caller& caller, const SpendTime& request);
  Seconds serve(const Caller& caller, const ReadClock& request);

  RegionId serve(const Caller& caller, const Allocate& request);
  bool serve(const Caller& caller, const Free& request);
  MemoryUse serve(const Caller& caller, const QueryMemory& request);
  Done serve(const Caller& caller, const TouchMemory& request);

  QueueId serve(const Caller& caller, const AddQueue& request);
  void serve(const Caller& caller, const RemoveQueue& request);
  Done serve(const Caller& caller, const ReserveNotifies& request);
  void serve(const Caller& caller, const Enqueue& request);
  void serve(const Caller& caller, const LaunchGraph& request);
  void serve(const Caller& caller, const Transfer& request);
  void serve(const Caller& caller, const Fill& request);
  void serve(const Caller& caller, const RecordMark& request);
  void serve(const Caller& caller, const AwaitMark& request);
  void serve(const Caller& caller, const ForgetMark& request);
  void serve(const Caller& caller, const AddGate& request);
  void serve(const Caller& caller, const OpenGate& request);
  Later serve(const Caller& caller, const Synchronize& request);

  CommId serve(const Caller& caller, const Join& request);
  Later serve(const Caller& caller, const AwaitMembers& request);
  std::vector<MemberPlace> serve(const Caller& caller, const ListMembers& request);
  std::vector<QueueId> serve(const Caller& caller, const ListBusyStreams& request);
  Done serve(const Caller& caller, const Leave& request);
  Done serve(const Caller& caller, const CheckHealth& request);
  int serve(const Caller& caller, const ReadRankTable& request);
  Link serve(const Caller& caller, const QueryLink& request);
  Later serve(const Caller& caller, const Connect& request);
  Later serve(const Caller& caller, const RegisterWindow& request) {
    comms_.offer(caller, request);
    return wait_for(caller, request, "it waits for all ranks to call HcclCommSymWinRegister");
  }

  void serve(const Caller& caller, const CallDescription& request);
  void serve(const Caller& caller, const BeginCall& request);
  void serve(const Caller& caller, const BeginSetUp& request);
  void serve(const Caller& caller, const EndCall& request);
  std::vector<Rank> serve(const Caller& caller, const VendorCall& request);
  Later serve(const Caller& caller, const AwaitVendorKernels& request);
  void serve(const Caller& caller, const JoinMessages& request);

  // In compute.cpp.
  DeviceDescription serve(const Caller& caller, const DescribeDevice& request);
  void serve(const Caller& caller, const LimitEventWaits& request);
  void serve(const Caller& caller, const LimitOperators& request);
  void serve(const Caller& caller, const LookAhead& request);
  void serve(const Caller& caller, const AddOperator& request);
  void serve(const Caller& caller, const NoteFramework& request);
  void serve(const Caller& caller, const EndStep& request);

  void serve(const Caller& caller, const ProcessExited& request);
  Done serve(const Caller& caller, const FailJob& request);
  JobSummary serve(const Caller& caller, const FinishJob& request);

  SimulatorSettings settings_;
  JobProcesses job_;
  World world_;
  Communicators comms_{world_};
  Waits waits_{world_, comms_};
  /// For the request that is being served.
  ReturnAddress reply_;
  std::uint64_t processes_greeted_ = 0;
  bool job_failed_ = false;
  std::string first_error_;
};

}  // namespace plait::cann
