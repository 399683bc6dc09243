// Makes two neurons on a neurond server, joins them, drives them and removes them.

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <string>

#include "neurond/v1/neuron.grpc.pb.h"

namespace pb = neurond::v1;
using Stub = pb::NeuronService::Stub;

// Makes one call with the token, and ends the program if it fails.
template <typename Request, typename Reply>
Reply call(Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
           const Request& request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  if (const char* token = std::getenv("NEUROND_TOKEN"); token && *token) {
    context.AddMetadata("authorization", std::string("Bearer ") + token);
  }
  Reply reply;
  if (const grpc::Status status = (stub.*method)(&context, request, &reply); !status.ok()) {
    std::cerr << "status " << status.error_code() << ": " << status.error_message() << '\n';
    std::exit(EXIT_FAILURE);
  }
  return reply;
}

int main(int argc, char** argv) {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:50051";
  Stub neurons(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  std::cout << std::fixed << std::setprecision(4);

  // Groups without names cannot clash with any that the server has.
  pb::SpawnRequest spawn;
  spawn.set_model("linear");
  const pb::Group source = call(neurons, &Stub::Spawn, spawn).group();
  spawn.set_model("sigmoid");
  const pb::Group target = call(neurons, &Stub::Spawn, spawn).group();
  std::cout << "Spawn: " << source.model() << " and " << target.model() << '\n';

  pb::ConnectRequest connect;
  connect.set_source(source.id());
  connect.set_target(target.id());
  connect.set_weight(2);
  const auto connected = call(neurons, &Stub::Connect, connect);
  std::cout << "Connect: " << connected.synapses() << " synapse\n";

  pb::StimulateRequest stimulate;
  stimulate.add_neurons(source.id());
  stimulate.add_values(1);
  stimulate.add_read(target.id());
  const auto stimulated = call(neurons, &Stub::Stimulate, stimulate);
  std::cout << "Stimulate: " << stimulated.outputs(0).values(0) << '\n';

  pb::PassRequest pass;
  pass.add_neurons(source.id());
  pass.add_values(0.25);
  pass.add_read(target.id());
  const auto passed = call(neurons, &Stub::Pass, pass);
  std::cout << "Pass: " << passed.outputs(0).values(0) << '\n';

  pb::TerminateRequest terminate;
  terminate.add_neurons(source.id());
  terminate.add_neurons(target.id());
  const auto removed = call(neurons, &Stub::Terminate, terminate);
  std::cout << "Terminate: " << removed.neurons() << " neurons and " << removed.synapses()
            << " synapse\n";
}
