"""The shipped agents and their settings, one paper a file. docs/variants.md shows how to derive from them."""

from offbench.agents.awac import AWAC, AWACConfig
from offbench.agents.bc import BC, BCConfig
from offbench.agents.bpql import BPQL
from offbench.agents.cal_ql import CalQL
from offbench.agents.combo import COMBO, COMBOConfig
from offbench.agents.cql import CQL, CQLConfig
from offbench.agents.ddpg import DDPG, DDPGConfig
from offbench.agents.dt import DT, DTConfig
from offbench.agents.edac import EDAC, EDACConfig
from offbench.agents.fql import FQL, FQLConfig
from offbench.agents.gcbc import GCBC, GCBCConfig
from offbench.agents.gciql import GCIQL, GCIQLConfig
from offbench.agents.her import HER, HERConfig
from offbench.agents.ifql import IFQL, IFQLConfig
from offbench.agents.iql import IQL, IQLConfig
from offbench.agents.mbpo import MBPO
from offbench.agents.mobile import MOBILE, MOBILEConfig
from offbench.agents.mopo import MOPO, MOPOConfig
from offbench.agents.morel import MOReL, MOReLConfig
from offbench.agents.qc import QC, QCConfig
from offbench.agents.rebrac import ReBRAC, ReBRACConfig
from offbench.agents.redq_bc import REDQBC, REDQBCConfig
from offbench.agents.reinforce import Reinforce, ReinforceConfig
from offbench.agents.rlpd import RLPD, RLPDConfig
from offbench.agents.sac import SAC, SACConfig
from offbench.agents.sac_n import SACN, SACNConfig
from offbench.agents.td3 import TD3, TD3Config
from offbench.agents.td3_bc import TD3BC, TD3BCConfig

__all__ = [
    "AWAC",
    "BC",
    "BPQL",
    "COMBO",
    "CQL",
    "DDPG",
    "DT",
    "EDAC",
    "FQL",
    "GCBC",
    "GCIQL",
    "HER",
    "IFQL",
    "IQL",
    "MBPO",
    "MOBILE",
    "MOPO",
    "QC",
    "REDQBC",
    "RLPD",
    "SAC",
    "SACN",
    "TD3",
    "TD3BC",
    "AWACConfig",
    "BCConfig",
    "COMBOConfig",
    "CQLConfig",
    "CalQL",
    "DDPGConfig",
    "DTConfig",
    "EDACConfig",
    "FQLConfig",
    "GCBCConfig",
    "GCIQLConfig",
    "HERConfig",
    "IFQLConfig",
    "IQLConfig",
    "MOBILEConfig",
    "MOPOConfig",
    "MOReL",
    "MOReLConfig",
    "QCConfig",
    "REDQBCConfig",
    "RLPDConfig",
    "ReBRAC",
    "ReBRACConfig",
    "Reinforce",
    "ReinforceConfig",
    "SACConfig",
    "SACNConfig",
    "TD3BCConfig",
    "TD3Config",
]  # fmt: skip
