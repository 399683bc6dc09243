// Makes two neurons on a neurond server, joins them, drives them and removes them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	pb "neurond/stubs"
)

func main() {
	log.SetFlags(0)
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	// NewClient is the newer spelling, which Debian 12's gRPC lacks.
	connection := must(grpc.Dial(address, grpc.WithInsecure()))
	defer connection.Close()
	neurons := pb.NewNeuronServiceClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if token := os.Getenv("NEUROND_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}

	// Groups without names cannot clash with any that the server has.
	source := must(neurons.Spawn(ctx, &pb.SpawnRequest{Model: "linear"})).Group
	target := must(neurons.Spawn(ctx, &pb.SpawnRequest{Model: "sigmoid"})).Group
	fmt.Printf("Spawn: %s and %s\n", source.Model, target.Model)

	connected := must(neurons.Connect(ctx, &pb.ConnectRequest{
		Source: source.Id, Target: target.Id, Weights: &pb.ConnectRequest_Weight{Weight: 2},
	}))
	fmt.Printf("Connect: %d synapse\n", connected.Synapses)

	stimulated := must(neurons.Stimulate(ctx, &pb.StimulateRequest{
		Neurons: []string{source.Id}, Values: []float32{1}, Read: []string{target.Id},
	}))
	fmt.Printf("Stimulate: %.4f\n", stimulated.Outputs[0].Values[0])

	passed := must(neurons.Pass(ctx, &pb.PassRequest{
		Neurons: []string{source.Id}, Values: []float32{0.25}, Read: []string{target.Id},
	}))
	fmt.Printf("Pass: %.4f\n", passed.Outputs[0].Values[0])

	removed := must(neurons.Terminate(ctx, &pb.TerminateRequest{
		Neurons: []string{source.Id, target.Id},
	}))
	fmt.Printf("Terminate: %d neurons and %d synapse\n", removed.Neurons, removed.Synapses)
}

func must[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}
