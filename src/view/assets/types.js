// The parts of the API's messages that the page reads, as the codec gives them.

/**
 * @typedef {{id: string, name: string, model: string, count: number, terminated: number,
 *   inputs: number, nodes: string[]}} Group
 * @typedef {{network: string, dtMs: number, timeMs: number, neurons: number, synapses: number,
 *   groups: Group[], links: {source: number, target: number}[], nodes: string[], running: boolean,
 *   speed: number, lagMs: number, error: string, recovering: boolean, trainedEpochs: number,
 *   trainingLoss?: number}} Network
 * @typedef {{name: string, neurons: number, synapses: number, draining: boolean,
 *   unresponsive: boolean, memoryBytes: number, freeBytes: number, sentBytes: number,
 *   receivedBytes: number}} ClusterNode
 * @typedef {{name: string, spiking: boolean,
 *   parameters: {name: string, unit: string, state: boolean}[]}} Model
 * @typedef {{group: string, index: number, label: string, node: string, silenced: boolean}} Neuron
 * @typedef {{source: string, target: string, weight: number, delayMs: number}} Synapse
 * @typedef {{timeMs: number, wasReset: boolean, missed?: {fromMs: number, toMs: number},
 *   spikes: {group: string, indices: number[], timesMs: number[]}[],
 *   samples: {timesMs: number[], values: number[]}[]}} Records
 * @typedef {{network: string, commands: Record<string, any>[]}} NetworkFile
 */

export {};
