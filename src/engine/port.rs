//! Where in its target a spike lands.

/// What an arriving spike does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Port {
    /// Adds to the target's input before its step.
    Input,
    /// Recharges a store; the run's targets are store ids.
    Store,
    /// Adds to the target's excitatory state after its step.
    Excitatory,
    /// Adds to the target's inhibitory state after its step.
    Inhibitory,
    /// Adds to the one state that takes both signs, after the target's step.
    Joint,
}

impl Port {
    #[inline]
    pub fn is_late(self) -> bool {
        self >= Self::Excitatory
    }

    #[inline]
    pub fn is_by_sign(self) -> bool {
        matches!(self, Self::Excitatory | Self::Inhibitory)
    }

    /// The port of the same neuron that takes `weight`.
    #[inline]
    pub fn for_weight(self, weight: f32) -> Self {
        match self.is_by_sign() {
            true if weight < 0.0 => Self::Inhibitory,
            true => Self::Excitatory,
            false => self,
        }
    }
}
