//! The six running robots, with Gymnasium's arguments.

use super::locomotion::*;
use super::picture::View;
use super::robot::{Body, frame_skip, reset_noise_scale};
use crate::Argument::{Number, Range};
use crate::Task;

const INFINITY: f64 = f64::INFINITY;

pub const SWIMMER: Task = Task {
    id: "Swimmer-v5",
    summary: "Swim forward with three links",
    defaults: &[
        frame_skip(4.0),
        reset_noise_scale(0.1),
        (FORWARD_WEIGHT, Number(1.0)),
        (CONTROL_WEIGHT, Number(1e-4)),
        EXCLUDE_PLACE,
    ],
    maker: |id, arguments| {
        let body =
            Body { file: "swimmer.xml", sizes: [5, 2], normal_velocities: false, view: View::Above(1.8) };
        factory(id, arguments, Runner { body, place: 2, velocity_limit: INFINITY, tracked: Tracked::Root })
    },
};

pub const HOPPER: Task = Task {
    id: "Hopper-v5",
    summary: "Hop forward on one leg",
    defaults: &[
        frame_skip(4.0),
        reset_noise_scale(5e-3),
        (FORWARD_WEIGHT, Number(1.0)),
        (CONTROL_WEIGHT, Number(1e-3)),
        EXCLUDE_PLACE,
        (HEALTHY_REWARD, Number(1.0)),
        TERMINATE,
        (HEIGHTS, Range([0.7, INFINITY])),
        (ANGLES, Range([-0.2, 0.2])),
        (STATES, Range([-100.0, 100.0])),
    ],
    maker: |id, arguments| {
        let body =
            Body { file: "hopper.xml", sizes: [6, 3], normal_velocities: false, view: View::Side(2.2) };
        factory(id, arguments, Runner { body, place: 1, velocity_limit: 10.0, tracked: Tracked::Root })
    },
};

pub const WALKER: Task = Task {
    id: "Walker2d-v5",
    summary: "Run forward on two legs, in a plane",
    defaults: &[
        frame_skip(4.0),
        reset_noise_scale(5e-3),
        (FORWARD_WEIGHT, Number(1.0)),
        (CONTROL_WEIGHT, Number(1e-3)),
        EXCLUDE_PLACE,
        (HEALTHY_REWARD, Number(1.0)),
        TERMINATE,
        (HEIGHTS, Range([0.8, 2.0])),
        (ANGLES, Range([-1.0, 1.0])),
    ],
    maker: |id, arguments| {
        let body =
            Body { file: "walker2d_v5.xml", sizes: [9, 6], normal_velocities: false, view: View::Side(2.2) };
        factory(id, arguments, Runner { body, place: 1, velocity_limit: 10.0, tracked: Tracked::Root })
    },
};

pub const HALF_CHEETAH: Task = Task {
    id: "HalfCheetah-v5",
    summary: "Gallop forward, in a plane",
    defaults: &[
        frame_skip(5.0),
        reset_noise_scale(0.1),
        (FORWARD_WEIGHT, Number(1.0)),
        (CONTROL_WEIGHT, Number(0.1)),
        EXCLUDE_PLACE,
    ],
    maker: |id, arguments| {
        let body =
            Body { file: "half_cheetah.xml", sizes: [9, 6], normal_velocities: true, view: View::Side(1.8) };
        factory(id, arguments, Runner { body, place: 1, velocity_limit: INFINITY, tracked: Tracked::Root })
    },
};

pub const ANT: Task = Task {
    id: "Ant-v5",
    summary: "Run forward on four legs",
    defaults: &[
        frame_skip(5.0),
        reset_noise_scale(0.1),
        (FORWARD_WEIGHT, Number(1.0)),
        (CONTROL_WEIGHT, Number(0.5)),
        EXCLUDE_PLACE,
        (HEALTHY_REWARD, Number(1.0)),
        TERMINATE,
        (HEIGHTS, Range([0.2, 1.0])),
        (CONTACT_WEIGHT, Number(5e-4)),
        (FORCES, Range([-1.0, 1.0])),
        CONTACT_FORCES,
    ],
    maker: |id, arguments| {
        let body = Body { file: "ant.xml", sizes: [15, 8], normal_velocities: true, view: View::Side(1.8) };
        factory(id, arguments, Runner { body, place: 2, velocity_limit: INFINITY, tracked: Tracked::Torso })
    },
};

pub const HUMANOID: Task = Task {
    id: "Humanoid-v5",
    summary: "Run forward upright",
    defaults: &[
        frame_skip(5.0),
        reset_noise_scale(1e-2),
        (FORWARD_WEIGHT, Number(1.25)),
        (CONTROL_WEIGHT, Number(0.1)),
        EXCLUDE_PLACE,
        (HEALTHY_REWARD, Number(5.0)),
        TERMINATE,
        (HEIGHTS, Range([1.0, 2.0])),
        (CONTACT_WEIGHT, Number(5e-7)),
        (CONTACT_COSTS, Range([-INFINITY, 10.0])),
        INERTIAS,
        BODY_VELOCITIES,
        ACTUATOR_FORCES,
        CONTACT_FORCES,
    ],
    maker: |id, arguments| {
        let body =
            Body { file: "humanoid.xml", sizes: [24, 17], normal_velocities: false, view: View::Side(2.0) };
        factory(
            id,
            arguments,
            Runner { body, place: 2, velocity_limit: INFINITY, tracked: Tracked::CentreOfMass },
        )
    },
};
